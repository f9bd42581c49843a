/* Learns rules with rivals and negation by gradient boosting (Friedman, 2001) on the hardened
 * model.
 *
 * With the loss's descent g and curvature h at each pair, a Newton step on a body b lowers it by
 *
 *   gain = (Σ g b)² / 2 (Σ h b² + ridge)
 *
 * A body grows by its best literal, up to three, and each is then chosen again beside the others.
 * The rule of highest gain over all heads is added, until none pays for its literals. Where it
 * only makes an exception to a pair rule, that rule gets the further literal instead. */
#ifndef NS_NEURORULE_RULES_INDUCTION_H
#define NS_NEURORULE_RULES_INDUCTION_H

#include "neurorule/rules/residuals.h"

/* Collective. Adds up to rules.induced hardened rules, and returns how many. Rank 0 finds them. */
int ns_induce_rules(ns_scene_model *model, const ns_neurorule_task *task, ns_example_source source,
                    ns_comm *host);

#endif
