/* A rule over P predicates and C classes, with every choice made.
 *
 *   pair     head(s, o) ⇐ U₀(s) A₁(s, o) A₂(s, o) U₁(o)
 *   chain k  head(s, o) ⇐ U₀(s) A₁(s, x₁) U₁(x₁) … A_k(x_{k−1}, o) U_k(o), with no x equal to s
 *
 * Atom p < P is t_p(x, y), atom P + p its inverse t_p(y, x), and atom 2P is neutral: 1 in a pair,
 * x = y in a chain. Guard c < C is the probability of class c, and guard C is 1. */
#ifndef NS_NEURORULE_RULES_RULE_H
#define NS_NEURORULE_RULES_RULE_H

#include <stdbool.h>
#include <stdint.h>

#define NS_MAX_RULES 1000
#define NS_RULE_ATOMS 4
#define NS_RULE_GUARDS (NS_RULE_ATOMS + 1)

typedef enum { NS_PAIR_RULE, NS_CHAIN_2, NS_CHAIN_3, NS_CHAIN_4, NS_RULE_SHAPES } ns_rule_shape;

/* Places beyond the shape's are 0. */
typedef struct {
    int32_t head, shape;
    int32_t atoms[NS_RULE_ATOMS];
    int32_t guards[NS_RULE_GUARDS];
} ns_rule;

static inline int ns_rule_atoms(ns_rule_shape shape)
{
    return shape == NS_PAIR_RULE ? 2 : (int)shape + 1;
}

static inline int ns_rule_guards(ns_rule_shape shape)
{
    return shape == NS_PAIR_RULE ? 2 : ns_rule_atoms(shape) + 1;
}

/* For qsort: by shape, then head, then body. */
int ns_rule_compare(const void *a, const void *b);

/* Whether a learned rule may have this atom in this slot: no body reads t_head(s, o). */
bool ns_atom_allowed(const ns_rule *rule, int predicates, int slot, int atom);

/* Gives the rule the one form of all that mean the same: a chain has no neutral atom, a chain of
 * one atom is a pair, and a pair's atoms differ and ascend, unless both are neutral. False if it
 * can never hold, as when one variable has two classes. */
bool ns_rule_normalise(ns_rule *rule, int predicates, int classes);

#endif
