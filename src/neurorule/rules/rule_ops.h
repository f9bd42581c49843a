/* The rule module as ops on the tape. Equations are those of neurorule/forward.h and loss.h. */
#ifndef NS_NEURORULE_RULES_RULE_OPS_H
#define NS_NEURORULE_RULES_RULE_OPS_H

#include "neurorule/rules/rule.h"
#include "tensor/tape.h"

/* The rules of one shape. Arrays are on the device. */
typedef struct {
    int first; /* its place among all rules */
    ns_rule_heads heads;
    const int32_t *atoms, *guards; /* [slots][count] */
    const int32_t *conditions;     /* likewise; NULL if no rule has one */
} ns_rule_group;

typedef struct {
    int count, predicates;
    ns_rule_group groups[NS_RULE_SHAPES];
    ns_arena memory;
} ns_rule_set;

/* The rules are in the order of ns_rule_compare, as far as shape and head go. */
ns_rule_set ns_rule_set_new(ns_backend *backend, const ns_rule *rules, int count, int predicates);
/* Accepts a zeroed set. */
void ns_rule_set_free(ns_rule_set *set);

/* Selection logits, or their weights β: atoms [slots · count][2P + 1] and guards
 * [slots · count][C + 1] for each shape, with the slot varying slowest. NULL for a shape without
 * rules. */
typedef struct {
    ns_tensor *atoms[NS_RULE_SHAPES], *guards[NS_RULE_SHAPES];
} ns_rule_selection;

/* β: the softmax of each row. The logits are parameters. */
ns_rule_selection ns_selection_weights(ns_tape *tape, const ns_rule_selection *logits);

/* With β, atoms and guards are mixtures, and τ is the step's temperature. Without, they are
 * the set's own, the existential is the maximum, and only the weights get a gradient. */
typedef struct {
    const ns_rule_set *set;
    const ns_rule_selection *beta;
    ns_existential exists; /* with β */
    ns_tensor *weights;    /* the parameter α */
} ns_rule_module;

typedef struct {
    ns_tensor *sums;                   /* [pairs][P]: Σ_{r: head p} α_r t_body^r; 0 where s = o */
    ns_tensor *bodies[NS_RULE_SHAPES]; /* t_body[pairs][count], or NULL */
} ns_rule_scores;

/* Eqs. (8) to (10), from the truth values t[pairs][P] and the constant
 * class_probs[entities][C + 1] of ns_class_table. */
ns_rule_scores ns_apply_rules(ns_tape *tape, const ns_rule_module *module,
                              const ns_scene_layout *layout, ns_tensor *truth,
                              ns_tensor *class_probs);

/* A loss, Eq. (1): λ Σ_r scales[head of r] |α_r|. λ is the step's penalty_scale, and scales[P] is
 * on the device. */
void ns_sparsity_penalty(ns_tape *tape, const ns_rule_module *module, const float *scales);

/* A loss, Eqs. (2) to (5): λ · scale · Σ_r (1 − cos(e_body, e_head)). The embeddings W[P][D] get no
 * gradient. */
void ns_semantic_penalty(ns_tape *tape, const ns_rule_module *module, const ns_tensor *embeddings,
                         float scale);

/* Overwrites the constant y[pairs][P] for the predicates that rules alone define, whose flag in the
 * device's defined[P] is 1. Their probability is Σ α t_body. */
void ns_define_predicates(ns_tape *tape, const float *defined, const ns_tensor *sums,
                          ns_tensor *fused_logits);

#endif
