/* A rule over P predicates and C classes, with every choice made.
 *
 *   pair     head(s, o) ⇐ U₀(s) A₁(s, o) A₂(s, o) U₁(o)
 *   chain k  head(s, o) ⇐ U₀(s) A₁(s, x₁) U₁(x₁) … A_k(x_{k−1}, o) U_k(o), with no x equal to s
 *
 * Atom p < P is t_p(x, y), atom P + p its inverse t_p(y, x), and atom 2P is neutral: 1 in a pair,
 * x = y in a chain. Guard c < C is the probability of class c, and guard C is 1.
 *
 * Either shape may also have conditions on (s, o): kernels/neurorule/conditions.h. */
#ifndef NS_NEURORULE_RULES_RULE_H
#define NS_NEURORULE_RULES_RULE_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/neurorule/conditions.h"

#define NS_MAX_RULES 1000
#define NS_RULE_ATOMS 4
#define NS_RULE_GUARDS (NS_RULE_ATOMS + 1)

typedef enum { NS_PAIR_RULE, NS_CHAIN_2, NS_CHAIN_3, NS_CHAIN_4, NS_RULE_SHAPES } ns_rule_shape;

/* Places beyond the shape's are 0. */
typedef struct {
    int32_t head, shape;
    int32_t atoms[NS_RULE_ATOMS];
    int32_t guards[NS_RULE_GUARDS];
    int32_t conditions[NS_RULE_CONDITIONS]; /* their codes; any 0 comes last */
} ns_rule;

typedef struct {
    int count;      /* at most NS_MAX_RULES */
    ns_rule *rules; /* normalised and distinct; no body reads t_head(s, o) */
    float *weights;
} ns_rule_list;

/* With room for NS_MAX_RULES. Freeing accepts a zeroed list. */
ns_rule_list ns_rule_list_new(void);
void ns_rule_list_free(ns_rule_list *list);

/* The rule's place, or −1. */
int ns_rule_list_find(const ns_rule_list *list, const ns_rule *rule);

/* An equal rule gets the weight added. */
void ns_rule_list_add(ns_rule_list *list, const ns_rule *rule, float weight);

/* Into the order of ns_rule_compare. */
void ns_rule_list_sort(ns_rule_list *list);

/* head(s, o) ⇐ true */
static inline ns_rule ns_empty_rule(int head, int predicates, int classes)
{
    return (ns_rule){
        head, NS_PAIR_RULE, {2 * predicates, 2 * predicates}, .guards = {classes, classes}};
}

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

/* The same for a condition. p(s, best o) may be of the head, which it compares with its rival. */
static inline bool ns_condition_allowed(ns_rule_condition condition, int head)
{
    return condition.kind != NS_HOLDS || condition.inverse || condition.name != head;
}

/* Adds a literal on (s, o), as a pair's atom or as a guard where one is free. False if there is no
 * room. Normalise the rule afterwards. */
bool ns_rule_add_literal(ns_rule *rule, ns_rule_condition literal, int predicates, int classes);

#define NS_PAIR_LITERALS (4 + NS_RULE_CONDITIONS)

/* The reverse: lists the body of a normalised pair rule, and returns the count. */
int ns_pair_rule_literals(const ns_rule *rule, int predicates, int classes,
                          ns_rule_condition literals[NS_PAIR_LITERALS]);

/* Whether a normalised rule's body has no relation: it is a prior of the classes. */
bool ns_is_class_prior(const ns_rule *rule, int predicates);

/* Gives the rule the one form of all that mean the same: a chain has no neutral atom, a chain of
 * one atom is a pair, and a pair's atoms differ and ascend, unless both are neutral. Conditions
 * ascend too. False if it can never hold, as when one variable has two classes. */
bool ns_rule_normalise(ns_rule *rule, int predicates, int classes);

#endif
