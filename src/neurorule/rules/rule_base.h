/* The rule base: a hardened model's rules and fusion, in host memory.
 *
 *   ρ_p = biases[p] + Σ_r share(p, head of r) · weights[r] · t_body^r
 *   y_p = perception_gains[p] · z_p + rule_gains[p] · ρ_p + offsets[p]
 *
 * A body is the maximum over its paths of the product of its atoms and guards (rule.h). */
#ifndef NS_NEURORULE_RULES_RULE_BASE_H
#define NS_NEURORULE_RULES_RULE_BASE_H

#include "neurorule/rules/rule.h"

typedef struct {
    int predicates, classes;
    int count;
    ns_rule *rules; /* normalised and distinct */
    float *weights;
    /* Over the ordered pairs of the validation scenes: Σ body, and the part of that sum on pairs
     * where the head is annotated, which is NaN if the sum is 0. */
    float *support, *precision;
    float *costs;        /* of removing each (pruning.h); NaN where that was not measured */
    const bool *defined; /* [predicates], or NULL: the probability of these is Σ weight · body */
    const char *advice;  /* lines on too little data or too few steps; or NULL */
    float *biases, *perception_gains, *rule_gains, *offsets; /* [predicates] */
    float *shares; /* [predicates][predicates]; NULL if no predicate is held out */
} ns_rule_base;

/* How much a rule of this head counts for the predicate (neurorule/zero_shot_transfer.h). */
static inline float ns_rule_share(const ns_rule_base *rule_base, int predicate, int head)
{
    return rule_base->shares ? rule_base->shares[predicate * rule_base->predicates + head]
                             : (float)(predicate == head);
}

#endif
