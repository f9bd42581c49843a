/* Post-processing: from one image's queries to its entities, on the host. */
#ifndef NS_VISION_MASK2FORMER_PANOPTIC_H
#define NS_VISION_MASK2FORMER_PANOPTIC_H

#include "data/scenes/scenes.h"
#include "kernels/nn/bilinear.h"

typedef struct {
    int queries, classes;
    const float *class_logits; /* [queries][classes + 1] */
    const float *mask_logits;  /* [queries][height][width] */
    ns_extent size;
} ns_query_outputs;

typedef struct {
    ns_extent size;   /* of the image */
    float threshold;  /* that a query's class probability must exceed */
    int max_entities; /* up to NS_MAX_ENTITIES */
    int things;       /* the classes from this one on are stuff, with one entity each */
} ns_postprocess_args;

/* By falling score. An entity's `segment` is 1 + its query. */
typedef struct {
    int count;
    ns_entity list[NS_MAX_ENTITIES];
} ns_detected_entities;

/* Each pixel goes to one entity. segments[height][width] gets its segment, or 0. */
void ns_find_segments(const ns_query_outputs *outputs, ns_postprocess_args args,
                      ns_detected_entities *detected, int32_t *segments);

/* Each mask's extent, unless a better one of its class has an IoU above 0.5 with it. */
void ns_find_boxes(const ns_query_outputs *outputs, ns_postprocess_args args,
                   ns_detected_entities *detected);

#endif
