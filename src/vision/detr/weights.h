/* DETR's parameters from transformers' model.safetensors. */
#ifndef NS_VISION_DETR_WEIGHTS_H
#define NS_VISION_DETR_WEIGHTS_H

#include "vision/backbones/resnet.h"

/* Fills built parameters: the ResNet's, and by their names those from place `first` on. */
ns_status ns_detr_take_weights(const ns_params *params, const ns_resnet *resnet, int first,
                               const char *folder, ns_error *err);

#endif
