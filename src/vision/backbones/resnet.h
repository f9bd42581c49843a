/* ResNet (He et al., CVPR 2016) without its classifier. It is always pretrained, and its batch
 * norms keep their statistics, so they are folded into the convolutions. */
#ifndef NS_VISION_BACKBONES_RESNET_H
#define NS_VISION_BACKBONES_RESNET_H

#include "io/safetensors.h"
#include "nn/layers.h"

typedef enum { NS_NO_RESNET, NS_RESNET_18, NS_RESNET_50 } ns_resnet_kind;
#define NS_RESNET_NAMES "none, resnet18, resnet50"

#define NS_RESNET_STAGES 4
#define NS_RESNET_BLOCKS 50 /* ResNet-152's */

/* Any ResNet, for a model that has one inside. */
typedef struct {
    bool bottleneck;
    int32_t stem;                     /* channels */
    int32_t widths[NS_RESNET_STAGES]; /* the channels that leave each stage */
    int32_t depths[NS_RESNET_STAGES]; /* at most NS_RESNET_BLOCKS in all */
} ns_resnet_sizes;

/* The published sizes of the network with 18, 34, 50, 101 or 152 layers. */
ns_resnet_sizes ns_resnet_sizes_of(int layers);

typedef struct {
    int stage, place, stride;
    ns_dense convs[3], shortcut; /* the third and the shortcut may have no weight */
} ns_resnet_block;

typedef struct {
    ns_resnet_kind kind; /* none if it was declared by its sizes */
    ns_dense stem;
    ns_resnet_block blocks[NS_RESNET_BLOCKS];
    int block_count, features;
} ns_resnet;

ns_resnet ns_resnet_declare(ns_params *params, ns_resnet_kind kind);
ns_resnet ns_resnet_declare_sized(ns_params *params, ns_resnet_sizes sizes);

/* The kind in a folder of transformers or timm. */
ns_status ns_resnet_identify(ns_resnet_kind *kind, const char *folder, ns_error *err);

/* Fills the built parameters from such a folder. Without a back end it only checks the folder. */
ns_status ns_resnet_load(const ns_resnet *net, ns_backend *backend, const char *folder,
                         ns_error *err);

/* The same from the tensors whose names begin with `root`, in timm's or transformers' spelling. */
ns_status ns_resnet_take(const ns_resnet *net, ns_backend *backend, const ns_safetensors *file,
                         const char *root, ns_error *err);

/* [images][features], from standardised RGB images. */
ns_tensor *ns_resnet_features(const ns_resnet *net, ns_tape *tape, ns_tensor *images);

/* The last stage's map, 32 times smaller, in the type of activations. It keeps only each block's
 * output, since the images may be large. */
ns_tensor *ns_resnet_map(const ns_resnet *net, ns_tape *tape, ns_tensor *images);

#endif
