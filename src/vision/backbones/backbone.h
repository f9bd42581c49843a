/* A pretrained network that turns an image into one vector of features. */
#ifndef NS_VISION_BACKBONES_BACKBONE_H
#define NS_VISION_BACKBONES_BACKBONE_H

#include "vision/backbones/resnet.h"
#include "vision/backbones/swin.h"
#include "vision/backbones/vit.h"

/* Model files hold these numbers. */
typedef enum { NS_NO_BACKBONE, NS_RESNET, NS_SWIN, NS_VIT, NS_DINOV2 } ns_architecture;

/* All of it but the weights. */
typedef struct {
    int32_t architecture;
    int32_t resnet; /* an ns_resnet_kind */
    ns_swin_sizes swin;
    ns_vit_sizes vit;
    float epsilon; /* of a ViT's layer norms */
    ns_colour_statistics colours;
    ns_extent size; /* of the images that it was made for */
} ns_backbone_spec;

typedef struct {
    ns_backbone_spec spec;
    ns_extent size; /* to which it scales images */
    int features;
    ns_param *params; /* its own, which lie together in their list */
    int param_count;
    union {
        ns_resnet resnet;
        ns_swin swin;
        ns_vit vit;
    };
} ns_backbone;

/* "DINOv2", "ResNet-18", ... */
const char *ns_backbone_name(const ns_backbone_spec *spec);

int ns_backbone_feature_count(const ns_backbone_spec *spec);

/* A ResNet with ImageNet's statistics, as model.resnet and the proxy encoder have it. */
ns_backbone_spec ns_plain_resnet(ns_resnet_kind kind);

void ns_backbone_declare(ns_backbone *backbone, ns_params *params, const ns_backbone_spec *spec,
                         ns_extent size);

/* [images][features], from grey or RGB images of 0 to 1, which get no gradient. */
ns_tensor *ns_backbone_features(const ns_backbone *backbone, ns_tape *tape, ns_tensor *images);

/* How many images to give it at once in inference. */
int ns_backbone_batch(const ns_backbone *backbone, const ns_backend *backend);

#endif
