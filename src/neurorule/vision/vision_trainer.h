/* Training's use of the eye: features with gradients while vision learns, and from memory once it
 * is frozen. */
#ifndef NS_NEURORULE_VISION_VISION_TRAINER_H
#define NS_NEURORULE_VISION_VISION_TRAINER_H

#include "neurorule/task.h"
#include "train/loop.h"

/* Set the first three members and zero the rest. */
typedef struct {
    const ns_study *study;
    ns_eye *eye;
    ns_comm *host;
    ns_photo_batch photos; /* of this rank's shard */
    float *features;       /* of all examples' annotated entities; NULL until vision is frozen */
    int64_t *first_entity; /* of each example among those */
} ns_watcher;

void ns_watcher_free(ns_watcher *watcher);

/* Collective. Waits for the pictures of a shard, and starts on those of the next. */
ns_status ns_watcher_fetch(ns_watcher *watcher, const int32_t *shard, const int32_t *next, int rows,
                           ns_error *err);

/* Adds the segmentation loss of the views, which are the batch's examples. Returns their entities'
 * features, or one row of zeros. `entities` counts those of the global batch. */
ns_tensor *ns_watch(ns_watcher *watcher, ns_tape *tape, const ns_batch *batch, const ns_view *views,
                    int count, int64_t entities);

/* Collective. Runs every example through the eye once, unless it has. It may be stopped. */
ns_status ns_watcher_freeze(ns_watcher *watcher, ns_error *err);

/* After that. */
static inline void ns_recall_features(const ns_watcher *watcher, int64_t example, ns_view *view)
{
    view->source.features =
        watcher->features + watcher->first_entity[example] * watcher->eye->sizes.segmenter.width;
}

#endif
