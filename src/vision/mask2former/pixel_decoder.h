/* Mask2Former's pixel decoder: deformable attention over a backbone's three coarsest maps. */
#ifndef NS_VISION_MASK2FORMER_PIXEL_DECODER_H
#define NS_VISION_MASK2FORMER_PIXEL_DECODER_H

#include "vision/backbones/swin.h"
#include "vision/mask2former/feed_forward.h"

#define NS_NORM_GROUPS 32

typedef struct {
    int32_t layers, mlp;
} ns_stack_sizes;

typedef struct {
    ns_dense values, offsets, weights, output, norm;
    ns_feed_forward mlp;
} ns_pyramid_layer;

/* A convolution and its group norm. */
typedef struct {
    ns_dense conv, norm;
} ns_normed_conv;

typedef struct {
    int heads, layer_count;
    ns_normed_conv inputs[NS_LEVELS], lateral, smoothing;
    ns_tensor *level_embeddings;
    ns_pyramid_layer layers[NS_MOST_DEPTH];
    ns_dense projection;
} ns_pyramid;

/* Levels go from coarse to fine. */
typedef struct {
    ns_levels levels;
    ns_tensor *tokens[NS_LEVELS], *positions[NS_LEVELS]; /* the latter of one picture */
    ns_tensor *features;                                 /* pictures, as large as the first map */
} ns_pixel_memory;

void ns_pyramid_declare(ns_pyramid *pyramid, const ns_scope *scope, int backbone_width, int width,
                        int heads, ns_stack_sizes sizes);

/* Once built: points each head's samples in a direction of its own. */
void ns_pyramid_start(const ns_pyramid *pyramid, ns_backend *backend);

ns_pixel_memory ns_pyramid_forward(const ns_pyramid *pyramid, ns_tape *tape,
                                   ns_tensor *const maps[NS_STAGES], bool recompute);

#endif
