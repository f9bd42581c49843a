/* Finds classes that often come with a head in the annotations, for rules to start from. */
#ifndef NS_NEURORULE_RULES_CLASS_MINING_H
#define NS_NEURORULE_RULES_CLASS_MINING_H

#include "neurorule/rules/rule.h"
#include "neurorule/view.h"

/* A body is a class of the subject, c, or of the object, C + c. */
typedef struct {
    int predicates, classes;
    int64_t pairs, *groundings; /* [2C] */
    int32_t *hits;              /* [P][2C] */
} ns_class_miner;

ns_class_miner ns_class_miner_new(int predicates, int classes);
void ns_class_miner_free(ns_class_miner *miner);
void ns_class_miner_add(ns_class_miner *miner, const ns_view *view);

/* Pair rules of one class and no relation, best first. A body with h ≥ 5 hits, where chance gives
 * e < h, scores the Poisson deviance h ln(h / e) − (h − e). Fills at most best[limit], and returns
 * how many. */
int ns_class_miner_best(const ns_class_miner *miner, int head, int limit, ns_rule *best);

#endif
