/* NeuroRule's loss: Eqs. (1) to (7) of the supplement, with the symbols of forward.h.
 *
 *   (1)  Ω_sparsity = Σ_r |α_r|                                  ns_sparsity_penalty
 *   (2)  e_head = W_head                                         ns_semantic_penalty
 *   (3)  e_body = (1 / L) Σ_l Σ_P β_{l,P} W_P                    ns_semantic_penalty
 *   (4)  Ω_semantic = (1 / R) Σ_r (1 − cos(e_body, e_head))      ns_semantic_penalty
 *   (5)  cos(a, b) = a · b / (‖a‖ ‖b‖)                           ns_semantic_penalty
 *   (6)  Ω = Ω_sparsity + Ω_semantic                             ns_add_rule_regulariser
 *   (7)  loss = Σ_triplets (λ Ω − log P(r(s, o)))                that, and ns_add_likelihood_loss
 *
 * Eq. (7) is divided by the ground-truth triplets of the global batch, which leaves λ Ω once.
 *
 * Departures, whose reasons are in docs/models/neurorule.md:
 *   - Eq. (1) is divided by R, unless loss.sparsity = "sum". Eq. (4) has a weight, loss.semantic.
 *   - In Eqs. (2) and (3), W gets no gradient, an inverse atom counts as its predicate, and the
 *     neutral one as 0. Hardened rules have no Ω_semantic.
 *   - −log P becomes binary cross-entropy, so absent triplets count too (loss.negatives), and it is
 *     taken of z as well as of y; without rules.residual, of ρ too.
 *   - λ rises from 0 during the joint phase (trainer.c). */
#ifndef NS_NEURORULE_LOSS_H
#define NS_NEURORULE_LOSS_H

#include "neurorule/forward.h"
#include "neurorule/task.h"

typedef struct {
    const float *predicate_weights; /* device, [P]: of present triplets */
    const float *sparsity_scales;   /* device, [P]: of |α|, by head */
    float semantic_scale;           /* loss.semantic / R */
    float choice_scale;             /* loss.choice */
    bool residual;                  /* no BCE(ρ) */
    ns_arena memory;
} ns_neurorule_loss;

ns_neurorule_loss ns_neurorule_loss_new(const ns_neurorule_task *task, ns_backend *backend);
void ns_neurorule_loss_free(ns_neurorule_loss *loss);

/* BCE(z) + BCE(ρ) + BCE(y), and in SGCls the classes' cross-entropy; without the terms that the
 * pass cannot change. The batch has labels. */
void ns_add_likelihood_loss(const ns_neurorule_loss *loss, ns_tape *tape,
                            const ns_scene_batch *batch, const ns_model_output *output,
                            ns_pass pass);

/* λ Ω, for a pass with rules. λ is the step's penalty_scale. It depends on no scene, so add it once
 * a step. */
void ns_add_rule_regulariser(const ns_neurorule_loss *loss, ns_tape *tape,
                             const ns_model_output *output);

#endif
