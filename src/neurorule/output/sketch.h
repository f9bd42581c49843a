/* The parts of an explanation's drawing: name tags, arrows and the scene (render/svg.h). */
#ifndef NS_NEURORULE_OUTPUT_SKETCH_H
#define NS_NEURORULE_OUTPUT_SKETCH_H

#include "neurorule/inference/explanation.h"
#include "neurorule/output/overlay.h"

#define NS_TAG_HEIGHT 20.0
#define NS_SKETCH_WIDTH 520.0
#define NS_FAINT "#717581"
#define NS_PATH_COLOUR "#832db6"

/* Of the entity's tag, and of its box. */
const char *ns_role_colour(const ns_ranked_triplet *triplet, int entity);

double ns_tag_width(const ns_scene_graph *graph, int entity);
void ns_sketch_tag(FILE *out, const ns_scene_graph *graph, int entity, ns_point centre,
                   const char *colour);

/* The head is at the last of at least two points. */
void ns_sketch_arrow(FILE *out, const double *x, const double *y, int count, ns_paint paint);

/* "wear 0.93", with a long name cut short. The caller frees it. */
char *ns_truth_caption(const char *name, double truth);

/* Draws all boxes and, unless NULL, a triplet and the path of one of its rules. Returns the height;
 * the width is NS_SKETCH_WIDTH. */
double ns_sketch_scene(FILE *out, ns_point corner, const ns_scene_graph *graph,
                       const ns_ranked_triplet *triplet, const ns_rule_firing *path);

#endif
