/* Rules as ops on the tape: S_p(s, o) = Σ_{r: head p} α_r body_r(s, o), and their penalties. */
#ifndef NS_NEURORULE_RULES_RULE_OPS_H
#define NS_NEURORULE_RULES_RULE_OPS_H

#include "neurorule/rules/rule.h"
#include "tensor/tape.h"

/* The rules of one shape. Arrays are on the device. */
typedef struct {
    int first; /* its place among all rules */
    ns_rule_heads heads;
    const int32_t *atoms, *guards; /* [slots][count] */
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

/* Logits or shares: atoms [slots · count][2P + 1] and guards [slots · count][C + 1] for each shape,
 * with the slot varying slowest. NULL for a shape without rules. */
typedef struct {
    ns_tensor *atoms[NS_RULE_SHAPES], *guards[NS_RULE_SHAPES];
} ns_rule_choices;

/* The softmax of each row. The logits are parameters. */
ns_rule_choices ns_choose_softly(ns_tape *tape, const ns_rule_choices *logits);

/* With shares, atoms and guards are mixtures, and τ is the step's temperature. Without, they are
 * the set's own, the existential is the maximum, and only the weights get a gradient. */
typedef struct {
    const ns_rule_set *set;
    const ns_rule_choices *shares;
    bool literal_exists;
    ns_tensor *weights; /* the parameter α */
} ns_rule_module;

typedef struct {
    ns_tensor *sums;                   /* [pairs][P]; 0 where s = o */
    ns_tensor *bodies[NS_RULE_SHAPES]; /* [pairs][count], or NULL */
} ns_rule_scores;

/* From truth[pairs][P] and the constant classes[entities][C + 1] of ns_class_table. */
ns_rule_scores ns_apply_rules(ns_tape *tape, const ns_rule_module *module,
                              const ns_scene_layout *layout, ns_tensor *truth, ns_tensor *classes);

/* Two losses, times the step's penalty_scale: Σ_r scales[head of r] |α_r|, with scales[P] on the
 * device; and scale · Σ_r (1 − cos(e_body, e_head)), where embeddings[P][D] get no gradient. */
void ns_sparsity_penalty(ns_tape *tape, const ns_rule_module *module, const float *scales);
void ns_semantic_penalty(ns_tape *tape, const ns_rule_module *module, const ns_tensor *embeddings,
                         float scale);

#endif
