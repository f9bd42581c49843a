/* A scene's image and masks in an SVG drawing. */
#ifndef NS_NEURORULE_OUTPUT_OVERLAY_H
#define NS_NEURORULE_OUTPUT_OVERLAY_H

#include "neurorule/inference/scene_graph.h"
#include "render/svg.h"

typedef struct {
    double x, y;
} ns_point;

/* Once in a drawing, however often the image is drawn. */
void ns_define_image(FILE *out, const ns_image *image);

/* `origin` is the top left corner, and `scale` the size of one of the scene's pixels. */
void ns_draw_image(FILE *out, const ns_scene_graph *graph, ns_point origin, double scale);

/* The paint's opacity is that of the fill alone. */
void ns_draw_mask(FILE *out, const ns_scene_graph *graph, int entity, ns_point origin, double scale,
                  ns_paint paint);

#endif
