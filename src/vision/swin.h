/* The Swin transformer (Liu et al., ICCV 2021) as a backbone. */
#ifndef NS_VISION_SWIN_H
#define NS_VISION_SWIN_H

#include "nn/layers.h"

#define NS_STAGES 4
#define NS_MOST_DEPTH 32

typedef struct {
    int32_t patch, width, window;
    int32_t depths[NS_STAGES], heads[NS_STAGES];
} ns_swin_sizes;

typedef struct {
    ns_dense attention_norm, query, key, value, output, mlp_norm, widen, narrow;
    ns_tensor *offsets;
} ns_swin_block;

typedef struct {
    ns_swin_block blocks[NS_MOST_DEPTH];
    ns_dense output_norm, merge_norm, merge;
} ns_swin_stage;

typedef struct {
    ns_swin_sizes sizes;
    ns_dense patches, patch_norm;
    ns_swin_stage stages[NS_STAGES];
} ns_swin;

/* Pictures in host memory, and how to run them. */
typedef struct {
    const uint8_t *pixels; /* [count][height][width][3] */
    int count;
    ns_extent size;
    bool recompute;       /* as in ns_block */
    float drop_path;      /* the chance that the last block's attention skips a picture */
    const uint64_t *keys; /* [count], for that */
} ns_showing;

void ns_swin_declare(ns_swin *swin, const ns_scope *scope, ns_swin_sizes sizes);

/* Each stage's output, as pictures. */
void ns_swin_forward(const ns_swin *swin, ns_tape *tape, const ns_showing *showing,
                     ns_tensor *maps[NS_STAGES]);

#endif
