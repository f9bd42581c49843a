/* DETR (Carion et al., ECCV 2020), for inference: a ResNet, a transformer over its last map, and a
 * class and a box for each query. */
#ifndef NS_VISION_DETR_DETR_H
#define NS_VISION_DETR_DETR_H

#include "io/images/image.h"
#include "vision/attention_layer.h"
#include "vision/detr/config.h"
#include "vision/detr/input_size.h"
#include "vision/feed_forward.h"

#define NS_DETR_BOX_LAYERS 3

typedef struct {
    int heads;
    ns_attention_layer self_attention, cross_attention; /* the second only in the decoder */
    ns_feed_forward mlp;
} ns_detr_layer;

typedef struct {
    ns_detr_config config;
    ns_size_rule size;
    ns_colour_statistics colours;
    ns_params params;
    ns_resnet resnet;
    ns_dense projection;
    ns_detr_layer encoder[NS_MAX_DETR_LAYERS], decoder[NS_MAX_DETR_LAYERS];
    ns_tensor *query_positions;
    ns_dense norm, classifier, box_mlp[NS_DETR_BOX_LAYERS];
    ns_tape tape;
} ns_detr;

/* From a folder of transformers' DetrForObjectDetection. *detr is NULL on failure. */
ns_status ns_detr_open(ns_detr **detr, const char *folder, ns_backend *backend, ns_error *err);
/* Accepts NULL. */
void ns_detr_close(ns_detr *detr);

/* On the host, until the next run. */
typedef struct {
    const float *logits; /* [queries][labels + 1]; the last is "no object" */
    const float *boxes;  /* [queries][4]: the centre's x and y, width, height, in fractions */
} ns_detr_output;

/* Of a grey or RGB image of any size. */
ns_detr_output ns_detr_run(ns_detr *detr, const ns_image *image);

#endif
