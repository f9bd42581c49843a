/* What the validation split says of each hardened rule: its support, precision and cost. */
#ifndef NS_NEURORULE_RULES_SUPPORT_H
#define NS_NEURORULE_RULES_SUPPORT_H

#include "neurorule/eval/scene_loader.h"
#include "neurorule/task.h"

/* Each is [NS_MAX_RULES], in the order of the hard layer. */
typedef struct {
    double support[NS_MAX_RULES]; /* Σ body over the pairs */
    double hits[NS_MAX_RULES];    /* the part of it where the head is annotated */
    /* How far the summed training loss rises without the rule, all else as it is. With
     * rules.depth above 1, it is removed from the last round only. */
    double costs[NS_MAX_RULES];
    double triplets;
} ns_rule_measures;

/* Collective. Unless `open_vocabulary`, held-out names take no part. `cache` may be NULL. */
ns_status ns_measure_rules(ns_rule_measures *measures, ns_scene_model *model,
                           const ns_neurorule_task *task, ns_comm *host, bool open_vocabulary,
                           ns_detection_cache *cache, ns_error *err);

#endif
