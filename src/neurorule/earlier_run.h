/* train.init: the finished run from which a new one starts. Names are matched by their spelling. */
#ifndef NS_NEURORULE_EARLIER_RUN_H
#define NS_NEURORULE_EARLIER_RUN_H

#include "neurorule/model_file.h"

/* Start from {0}. */
typedef struct {
    char *model;                   /* the file's path; NULL without train.init */
    int32_t *classes, *predicates; /* as in ns_name_map */
    int new_classes, new_predicates;
    ns_feature_extractor_sizes vision;
    /* Its rules in the new numbers, without those that name what the new vocabulary lacks. */
    ns_rule_list rules, definitions;
} ns_earlier_run;

/* Not collective. Messages do not name the key. Free it on failure too. */
ns_status ns_earlier_run_read(ns_earlier_run *run, const ns_neurorule_settings *settings,
                              const ns_config *config, const ns_scene_vocabulary *vocabulary,
                              ns_error *err);
void ns_earlier_run_free(ns_earlier_run *run);

/* Gives a model its vision, its perception and what the model learns of the fusion. Of one that is
 * only declared, it checks that they fit. */
ns_status ns_earlier_run_apply(const ns_earlier_run *run, ns_scene_model *model,
                               const ns_config *config, ns_error *err);

#endif
