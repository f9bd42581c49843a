/* The vision transformer (Dosovitskiy et al., ICLR 2021), and DINOv2's form of it (Oquab et al.,
 * TMLR 2024), which scales the channels of each branch. */
#ifndef NS_VISION_BACKBONES_VIT_H
#define NS_VISION_BACKBONES_VIT_H

#include "nn/layers.h"

#define NS_MAX_VIT_LAYERS 48

typedef struct {
    int32_t patch, width, layers, heads, mlp;
    int32_t grid; /* the position embeddings are for grid × grid patches */
} ns_vit_sizes;

typedef struct {
    ns_dense attention_norm, query, key, value, output, mlp_norm, fc1, fc2;
    ns_tensor *attention_scale, *mlp_scale; /* fixed; NULL in a plain ViT */
} ns_vit_layer;

typedef struct {
    ns_vit_sizes sizes;
    float epsilon; /* of the layer norms */
    ns_tensor *class_token, *positions;
    ns_dense patches, norm;
    ns_vit_layer layers[NS_MAX_VIT_LAYERS];
} ns_vit;

/* The parameters have transformers' names. */
void ns_vit_declare(ns_vit *vit, const ns_scope *scope, ns_vit_sizes sizes, float epsilon,
                    bool dinov2);

/* [images][width]: the class token after the last norm, from standardised RGB images of at
 * least one patch. Pixels beyond the last whole patch are ignored. */
ns_tensor *ns_vit_features(const ns_vit *vit, ns_tape *tape, ns_tensor *images);

#endif
