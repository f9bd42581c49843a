/* The rule module as ops on the tape: ρ_p(s, o) = c_p + Σ_{r: head p} α_r body_r(s, o). */
#ifndef NS_NEURORULE_RULE_OPS_H
#define NS_NEURORULE_RULE_OPS_H

#include "neurorule/rule.h"
#include "tensor/tape.h"

#define NS_MOST_ENTITIES 256 /* in a scene */

/* Scenes laid end to end. The pair (s, o) of a scene with N entities, s = o included, is row
 * first_pair[scene] + s N + o. A scene may be empty, but not all of them. */
typedef struct {
    int scenes, entities, pairs;
    int largest;                                        /* N */
    const int32_t *host_first_entity, *host_first_pair; /* [scenes + 1] */
    const int32_t *first_entity, *first_pair;           /* the same on the device */
    const int32_t *scene_of_entity;                     /* device, [entities] */
    const int32_t *subject_of, *object_of; /* device, [pairs]; rows among all entities */
} ns_scene_layout;

/* In the tape's memory. */
ns_scene_layout ns_lay_out_scenes(ns_tape *tape, const int32_t *entity_counts, int scenes);

/* t[pairs][P] = σ(logits), and 0 where s = o. If most_pairs > 0, only so many pairs of a scene keep
 * their t: those of the highest max_p t_p, the lower row on ties, and also those with a nonzero
 * spared[pairs], which is on the device or NULL. */
ns_tensor *ns_predicate_truth(ns_tape *tape, const ns_scene_layout *layout, ns_tensor *logits,
                              int most_pairs, const int32_t *spared);

/* What stays fixed while rules learn. It is copied. */
typedef struct {
    int count, predicates, classes;
    const ns_rule *rules; /* in any order; atoms and guards count only where a rule is fixed */
    const bool *fixed;    /* [count] one-hot whatever its logits; NULL for none */
    const bool *dropped;  /* [count] adds nothing and gets no gradient; NULL for none */
    const bool *barred;  /* [predicates] never an atom of a rule that is not fixed; NULL for none */
    bool literal_exists; /* τ ln Σ exp(v / τ) at each hop, in place of (Σ v^(1/τ))^τ */
    bool summed_sparsity; /* Σ |α| in place of its mean */
} ns_rule_templates;

/* Whether a rule that is not fixed may choose this atom in this slot: no body reads its own head.
 */
bool ns_atom_allowed(const ns_rule_templates *templates, const ns_rule *rule, int slot, int atom);

/* Parameters. Slots and guards beyond a rule's shape are never read. */
typedef struct {
    ns_tensor *atom_logits;  /* γ[count][NS_RULE_ATOMS][2P + 1] */
    ns_tensor *guard_logits; /* [count][NS_RULE_GUARDS][C + 1] */
    ns_tensor *weights;      /* α[count] */
    ns_tensor *biases;       /* c[P] */
} ns_rule_params;

typedef struct ns_rule_module ns_rule_module;

ns_rule_module *ns_rule_module_new(ns_backend *backend, const ns_rule_templates *templates);
void ns_rule_module_free(ns_rule_module *module);

/* ρ[pairs][P] from truth[pairs][P] and class probabilities classes[entities][C], with softly chosen
 * atoms and guards and τ = tape->step->temperature > 0. Rows with s = o hold c. Gradients reach the
 * parameters, and the two inputs where they need one. */
ns_tensor *ns_soft_rules(ns_tape *tape, const ns_rule_module *module, const ns_scene_layout *layout,
                         ns_tensor *truth, ns_tensor *classes, const ns_rule_params *params);

/* The same with every rule taken as fixed and the existential a maximum. It reads no logits, and
 * gradients reach only α and c. */
ns_tensor *ns_hard_rules(ns_tape *tape, const ns_rule_module *module, const ns_scene_layout *layout,
                         const ns_tensor *truth, const ns_tensor *classes,
                         const ns_rule_params *params);

/* A loss: tape->step->penalty_scale · (Ω_sparse + Ω_sem), from the predicates' embeddings[P][D],
 * which get no gradient. With NULL embeddings, Ω_sparse alone. */
void ns_rule_penalty(ns_tape *tape, const ns_rule_module *module, const ns_rule_params *params,
                     const ns_tensor *embeddings);

#endif
