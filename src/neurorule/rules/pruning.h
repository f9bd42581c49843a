/* Drops the hardened rules that the validation split does not bear out, and ranks the others. */
#ifndef NS_NEURORULE_RULES_PRUNING_H
#define NS_NEURORULE_RULES_PRUNING_H

#include "neurorule/rules/support.h"

/* Collective. A learned rule goes if its cost is below rules.min_cost, or its support below 1.
 * Since a head's rules stand in for each other, only the worse half of its failing ones go at a
 * time. Without validation triplets, none goes. */
ns_status ns_prune_rules(ns_scene_model *model, const ns_neurorule_task *task, ns_comm *host,
                         ns_detection_cache *cache, ns_error *err);

/* Collective. Fills the model's tables of support, cost and training. */
ns_status ns_record_rules(ns_scene_model *model, const ns_neurorule_task *task, ns_comm *host,
                          ns_detection_cache *cache, int64_t steps, ns_error *err);

#endif
