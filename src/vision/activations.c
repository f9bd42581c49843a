#include "vision/activations.h"

#include <math.h>

#define RESNET_18_A_PIXEL 200
#define RESNET_50_A_PIXEL 900

/* Of `layers` transformer blocks. Attention looks at so many keys, over all heads. */
static double blocks(double tokens, double width, double mlp, double keys, double layers,
                     bool recompute)
{
    double one = tokens * (16 * width + 4 * mlp + keys);
    return recompute ? one + 2 * layers * tokens * width : layers * one;
}

static double swin(const ns_swin_sizes *s, ns_extent size, bool recompute)
{
    double total = 0;
    for (int stage = 0; stage < NS_STAGES; stage++) {
        double side = (double)(s->patch << stage) * s->window, window = s->window * s->window;
        double tokens = ceil(size.height / side) * ceil(size.width / side) * window;
        double width = s->width << stage;
        total +=
            blocks(tokens, width, 4 * width, s->heads[stage] * window, s->depths[stage], recompute);
    }
    return total;
}

double ns_backbone_activations(const ns_backbone_spec *spec, ns_extent size)
{
    double pixels = (double)size.height * size.width;
    if (spec->architecture == NS_NO_BACKBONE)
        return 0;
    if (spec->architecture == NS_RESNET)
        return pixels * (spec->resnet == NS_RESNET_18 ? RESNET_18_A_PIXEL : RESNET_50_A_PIXEL);
    if (spec->architecture == NS_SWIN)
        return swin(&spec->swin, size, false);
    const ns_vit_sizes *s = &spec->vit;
    double tokens = 1 + pixels / (s->patch * s->patch);
    return blocks(tokens, s->width, s->mlp, s->heads * tokens, s->layers, false);
}

double ns_mask2former_activations(const ns_mask2former_sizes *s, ns_extent size, int points,
                                  bool recompute)
{
    double finest = (double)size.height * size.width / (s->swin.patch * s->swin.patch);
    double coarser = finest * (1 / 4.0 + 1 / 16.0 + 1 / 64.0);
    double masks = s->queries * (finest + points) * (recompute ? 2 : 1 + s->decoder.layers);
    return swin(&s->swin, size, recompute) + 12 * finest * s->width + masks +
           blocks(coarser, s->width, s->pixel_decoder.mlp, 0, s->pixel_decoder.layers, recompute) +
           blocks(2 * s->queries, s->width, s->decoder.mlp, s->heads * coarser / 3,
                  s->decoder.layers, recompute);
}
