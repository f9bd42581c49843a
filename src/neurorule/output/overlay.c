#include "neurorule/output/overlay.h"

#include <math.h>

#include "core/memory.h"
#include "io/images/png.h"
#include "io/images/resize.h"
#include "render/markup.h"

#define MAX_SIDE 640

void ns_define_image(FILE *out, const ns_image *image)
{
    double scale = fmin(1, (double)MAX_SIDE / NS_MAX(image->width, image->height));
    ns_image small = {(int)ceil(scale * image->width), (int)ceil(scale * image->height),
                      .channels = image->channels};
    small.pixels = NS_NEW(uint8_t, small.width * small.height * small.channels);
    ns_image_resize(image, (int32_t[]){0, 0, image->width, image->height}, &small);
    size_t size;
    uint8_t *png = ns_png_encode(small.pixels, small.height, small.width, small.channels, &size);
    fputs(
        "<defs><image id=\"picture\" width=\"1\" height=\"1\" preserveAspectRatio=\"none\" href=\"",
        out);
    ns_put_png_address(out, png, size);
    fputs("\"/></defs>\n", out);
    free(png);
    free(small.pixels);
}

void ns_draw_image(FILE *out, const ns_scene_graph *graph, ns_point origin, double scale)
{
    fprintf(out, "<use href=\"#picture\" transform=\"translate(%g %g) scale(%g %g)\"/>\n", origin.x,
            origin.y, scale * graph->scene.width, scale * graph->scene.height);
}

/* A mask in squares of `step` pixels, each at least as large as one of the drawing. */
typedef struct {
    const ns_scene_graph *graph;
    const ns_entity *entity;
    int step;
} grid;

static bool holds(const grid *g, int column, int row)
{
    const ns_scene *scene = &g->graph->scene;
    int64_t x = (int64_t)column * g->step, y = (int64_t)row * g->step;
    return x >= 0 && y >= 0 && x < scene->width && y < scene->height &&
           g->graph->prediction.entities.segments[y * scene->width + x] == g->entity->segment;
}

typedef enum { INSIDE, ROW_BORDERS, COLUMN_BORDERS } run_kind;

static bool continues(const grid *g, run_kind kind, int line, int at)
{
    return kind == INSIDE        ? holds(g, at, line)
           : kind == ROW_BORDERS ? holds(g, at, line) != holds(g, at, line - 1)
                                 : holds(g, line, at) != holds(g, line - 1, at);
}

static void put_runs(FILE *out, const grid *g, run_kind kind)
{
    const float *box = g->entity->box;
    int along = kind == COLUMN_BORDERS, across = !along;
    for (int line = (int)box[across] / g->step; line <= (int)box[across + 2] / g->step + 1;
         line++) {
        for (int at = (int)box[along] / g->step; at <= (int)box[along + 2] / g->step; at++) {
            int first = at;
            while (continues(g, kind, line, at))
                at++;
            if (at > first && kind == INSIDE)
                fprintf(out, "M%d %dh%dv1H%dz", first, line, at - first, first);
            else if (at > first)
                fprintf(out, "M%d %d%c%d", along ? line : first, along ? first : line,
                        along ? 'v' : 'h', at - first);
        }
    }
}

void ns_draw_mask(FILE *out, const ns_scene_graph *graph, int entity, ns_point origin, double scale,
                  ns_paint paint)
{
    grid g = {graph, &graph->prediction.entities.list[entity], (int)ceil(1 / scale)};
    fprintf(out, "<g class=\"mask\" transform=\"translate(%g %g) scale(%g)\">", origin.x, origin.y,
            scale * g.step);
    if (paint.fill) {
        fprintf(out, "<path fill=\"%s\" opacity=\"%g\" d=\"", paint.fill, paint.opacity);
        put_runs(out, &g, INSIDE);
        fputs("\"/>", out);
    }
    fprintf(out,
            "<path fill=\"none\" stroke=\"%s\" stroke-width=\"%g\" stroke-linecap=\"square\" d=\"",
            paint.stroke, fmax(paint.width, 1) / (scale * g.step));
    put_runs(out, &g, ROW_BORDERS);
    put_runs(out, &g, COLUMN_BORDERS);
    fputs("\"/></g>\n", out);
}
