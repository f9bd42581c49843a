/* Calibrated stacking (Chao et al., 2016): one offset lifts the logits of all held-out predicates,
 * so that they can win a pair from the seen ones. */
#ifndef NS_NEURORULE_CALIBRATION_H
#define NS_NEURORULE_CALIBRATION_H

#include "neurorule/eval/scene_loader.h"

/* Collective. Adds to their d the highest offset that costs the seen predicates at most
 * open.seen_cost of R@50 on validation. It reads no annotation of a held-out name. */
ns_status ns_calibrate_unseen(ns_scene_model *model, const ns_scenes *scenes, ns_comm *host,
                              ns_detection_cache *cache, ns_error *err);

#endif
