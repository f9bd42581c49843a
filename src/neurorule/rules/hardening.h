/* From soft rules to the readable ones that are scored and printed. */
#ifndef NS_NEURORULE_RULES_HARDENING_H
#define NS_NEURORULE_RULES_HARDENING_H

#include "neurorule/task.h"

/* Fills the hard layer from the soft one: each softmax becomes its argmax, and rules that then mean
 * the same become one, with the sum of their weights. */
void ns_harden(ns_scene_model *model, const ns_neurorule_task *task);

/* After training: drops the hard rules whose weight is below rules.drop_below in size. */
void ns_drop_light_rules(ns_scene_model *model);

/* Last: adds the task's definitions, and gives held-out predicates their biases and gains. */
void ns_finish_rules(ns_scene_model *model, const ns_neurorule_task *task);

#endif
