/* Finds bodies that often come with a head in the annotations, for rules to start from. */
#ifndef NS_NEURORULE_RULES_MINING_H
#define NS_NEURORULE_RULES_MINING_H

#include "neurorule/rules/rule.h"
#include "neurorule/view.h"

typedef struct ns_miner ns_miner;

/* Bodies use only the 128 predicates with the highest counts[predicates]. */
ns_miner *ns_miner_new(const int64_t *counts, int predicates, int classes);
void ns_miner_free(ns_miner *miner);

/* False once the scenes so far hold as many paths as it will enumerate. */
bool ns_miner_add(ns_miner *miner, const ns_view *view);

/* The permitted bodies of a pair or of a chain of 2 or 3, without guards, best first. A body that
 * holds for n pairs, h ≥ 5 of them with the head, scores h / (n + 20). Fills at most best[limit],
 * and returns how many. Add no scene afterwards. */
int ns_miner_best(ns_miner *miner, int head, ns_rule_shape shape, int limit, ns_rule *best);

#endif
