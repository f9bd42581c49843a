/* Mask2Former's pixel decoder: deformable attention over a backbone's three coarsest maps. */
#ifndef NS_VISION_MASK2FORMER_PIXEL_DECODER_H
#define NS_VISION_MASK2FORMER_PIXEL_DECODER_H

#include "vision/backbones/swin.h"
#include "vision/feed_forward.h"

#define NS_NORM_GROUPS 32

typedef struct {
    int32_t layers, mlp;
} ns_decoder_sizes;

typedef struct {
    ns_dense values, offsets, weights, output, norm;
    ns_feed_forward mlp;
} ns_pixel_decoder_layer;

/* A convolution and its group norm. */
typedef struct {
    ns_dense conv, norm;
} ns_normed_conv;

typedef struct {
    int heads, layer_count;
    ns_normed_conv inputs[NS_LEVELS], lateral, smoothing;
    ns_tensor *level_embeddings;
    ns_pixel_decoder_layer layers[NS_MAX_DEPTH];
    ns_dense projection;
} ns_pixel_decoder;

/* Levels go from coarse to fine. */
typedef struct {
    ns_levels levels;
    ns_tensor *tokens[NS_LEVELS], *positions[NS_LEVELS]; /* the latter of one image */
    ns_tensor *features;                                 /* images, as large as the first map */
} ns_pixel_memory;

void ns_pixel_decoder_declare(ns_pixel_decoder *decoder, const ns_scope *scope, int backbone_width,
                              int width, int heads, ns_decoder_sizes sizes);

/* Once built: points each head's samples in a direction of its own. */
void ns_pixel_decoder_init(const ns_pixel_decoder *decoder, ns_backend *backend);

ns_pixel_memory ns_pixel_decoder_forward(const ns_pixel_decoder *decoder, ns_tape *tape,
                                         ns_tensor *const maps[NS_STAGES], bool recompute);

#endif
