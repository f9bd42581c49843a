/* Ops over the entities and ordered pairs of scenes, with the symbols of forward.h. Their kernels
 * are in kernels/neurorule/scenes.h. Arrays are on the device. */
#ifndef NS_NEURORULE_SCENE_OPS_H
#define NS_NEURORULE_SCENE_OPS_H

#include "neurorule/layout.h"

/* A constant [entities][classes + 1]: exp(log_q), or one-hot labels if that is NULL, and then 1. */
ns_tensor *ns_class_table(ns_tape *tape, const ns_scene_layout *layout, int classes,
                          const int32_t *labels, const ns_tensor *log_q);

/* A loss: cross-entropy. A label may be NS_PADDING. */
void ns_class_loss(ns_tape *tape, ns_tensor *log_q, const int32_t *labels);

/* [f_s; f_o; f_s ⊙ f_o; inputs] for each pair. The inputs get no gradient. */
ns_tensor *ns_join_pairs(ns_tape *tape, const ns_scene_layout *layout, ns_tensor *features,
                         const ns_tensor *inputs);

/* The truth values t[pairs][P] = σ(logits), and 0 where s = o. If max_pairs > 0, only so many pairs
 * of a scene keep their t, and those with a present label. labels may be NULL. */
ns_tensor *ns_predicate_truth(ns_tape *tape, const ns_scene_layout *layout, ns_tensor *logits,
                              int max_pairs, const uint8_t *labels);

typedef struct {
    const uint8_t *labels;     /* [pairs][P] */
    const float *weights;      /* [P], on what is present */
    const float *pair_weights; /* [pairs] */
} ns_relation_targets;

/* A loss: binary cross-entropy. */
void ns_relation_loss(ns_tape *tape, ns_tensor *logits, ns_relation_targets targets);

/* A loss on which predicate an annotated pair has: scale times the cross-entropy under a
 * softmax over the predicates. */
void ns_choice_loss(ns_tape *tape, ns_tensor *logits, ns_relation_targets targets, float scale);

/* y = u z + v ρ + d, with the parameter gains = [u; v; d]. */
ns_tensor *ns_fuse(ns_tape *tape, ns_tensor *neural_logits, ns_tensor *rule_logits,
                   ns_tensor *gains);

#endif
