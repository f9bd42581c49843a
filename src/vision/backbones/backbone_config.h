/* A backbone's spec from a Hugging Face folder. What is absent has transformers' default. */
#ifndef NS_VISION_BACKBONES_BACKBONE_CONFIG_H
#define NS_VISION_BACKBONES_BACKBONE_CONFIG_H

#include "vision/backbones/backbone.h"

/* From config.json and preprocessor_config.json, without checking how the sizes fit together. */
ns_status ns_backbone_read_config(ns_backbone_spec *spec, const char *folder, ns_error *err);

#endif
