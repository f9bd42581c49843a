/* From soft rules to the readable ones that are scored and printed. */
#ifndef NS_NEURORULE_RULES_HARDENING_H
#define NS_NEURORULE_RULES_HARDENING_H

#include "neurorule/model.h"

/* Fills the hard layer from the soft one: each softmax becomes its argmax, and rules that then mean
 * the same become one, with the sum of their weights. */
void ns_harden(ns_scene_model *model);

/* After training: drops the hard rules whose weight is below rules.drop_below in size, and gives
 * held-out predicates their biases and gains. */
void ns_finish_rules(ns_scene_model *model);

#endif
