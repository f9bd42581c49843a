/* What a DETR folder of transformers says in config.json. */
#ifndef NS_VISION_DETR_CONFIG_H
#define NS_VISION_DETR_CONFIG_H

#include "core/text_map.h"
#include "vision/backbones/resnet.h"

#define NS_MAX_DETR_LAYERS 32

typedef struct {
    int32_t layers, heads, mlp;
} ns_detr_stack_sizes;

typedef struct {
    ns_resnet_sizes resnet;
    int32_t width, queries;
    ns_detr_stack_sizes encoder, decoder;
    ns_text_list labels; /* by id, without "no object" */
} ns_detr_config;

/* Refuses what nesy does not implement. Free the labels, on failure too. */
ns_status ns_detr_read_config(ns_detr_config *config, const char *folder, ns_error *err);

#endif
