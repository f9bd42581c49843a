/* A frozen backbone as a feature extractor. */
#ifndef NS_VISION_BACKBONES_FROZEN_BACKBONE_H
#define NS_VISION_BACKBONES_FROZEN_BACKBONE_H

#include "comm/comm.h"
#include "core/config.h"
#include "data/images/dataset.h"
#include "vision/backbones/backbone.h"

/* {0} is closed. */
typedef struct {
    ns_params params; /* without gradients */
    ns_backbone backbone;
} ns_frozen_backbone;

/* Replaces what it held. Its weights are 0 until ns_backbone_load or ns_params_take fills them. */
void ns_frozen_backbone_open(ns_frozen_backbone *frozen, const ns_backbone_spec *spec,
                             ns_extent size, ns_backend *backend);
void ns_frozen_backbone_close(ns_frozen_backbone *frozen);

/* Collective. The images' features, without the cache. The caller frees them. */
ns_image_set ns_extract_features(const ns_frozen_backbone *frozen, const ns_context *context,
                                 const ns_image_set *images);

/* Collective. Sets the features of splits[count], whose images have one shape. What data.cache
 * lacks is computed once, shared among the ranks, and added there as it comes. NS_STOPPED after a
 * request to stop, or once the job has run for a budget above 0. */
ns_status ns_extract_split_features(const ns_frozen_backbone *frozen, const ns_context *context,
                                    const ns_config *config, double budget_seconds,
                                    ns_split *splits, int count, ns_error *err);

#endif
