/* The feature extractor in training: features with gradients while vision learns, and from a cache
 * once it is frozen. */
#ifndef NS_NEURORULE_VISION_VISION_TRAINER_H
#define NS_NEURORULE_VISION_VISION_TRAINER_H

#include "core/mapping.h"
#include "data/images/image_set.h"
#include "neurorule/task.h"
#include "train/loop.h"

/* Set the first three members and zero the rest. */
typedef struct {
    const ns_neurorule_task *task;
    ns_feature_extractor *extractor;
    ns_comm *host;
    ns_image_batch images; /* of this rank's shard */
    ns_image_set features; /* of all examples' annotated entities, once vision is frozen */
    ns_mapping *mapped;    /* their file, if they have one */
    int64_t *first_entity; /* of each example among those */
} ns_vision_trainer;

void ns_vision_trainer_free(ns_vision_trainer *trainer);

/* Collective. Waits for the images of a shard, and starts on those of the next. */
ns_status ns_vision_trainer_fetch(ns_vision_trainer *trainer, const int32_t *shard,
                                  const int32_t *next, int rows, ns_error *err);

/* Adds the segmentation loss of the views, which are the batch's examples. Returns their entities'
 * features, or one row of zeros. `entities` counts those of the global batch. */
ns_tensor *ns_vision_trainer_forward(ns_vision_trainer *trainer, ns_tape *tape,
                                     const ns_batch *batch, const ns_view *views, int count,
                                     int64_t entities);

/* Collective. Caches every example's features, on its first call. It may be stopped. */
ns_status ns_vision_trainer_freeze(ns_vision_trainer *trainer, ns_error *err);

/* After that: points an example's view at its cached features. */
void ns_vision_trainer_use_cache(const ns_vision_trainer *trainer, int64_t example, ns_view *view);

#endif
