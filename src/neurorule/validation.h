/* The score by which training selects weights and stops. Held-out names take no part. */
#ifndef NS_NEURORULE_VALIDATION_H
#define NS_NEURORULE_VALIDATION_H

#include "neurorule/eval/scene_loader.h"
#include "train/loop.h"

/* The annotations without held-out names, in `memory`. Lost relations keep no ends. */
ns_scene ns_visible_ground_truth(const ns_view *input, bool with_lost, ns_arena *memory);

/* Collective. R@50 by boxes on the validation split, and BCE(y) for each ground-truth triplet.
 * `detection_cache` is as in ns_scene_loader. */
ns_status ns_validate_scenes(ns_validation *result, ns_scene_model *model, const ns_scenes *scenes,
                             ns_comm *host, ns_model_part rules,
                             ns_detection_cache *detection_cache, ns_error *err);

#endif
