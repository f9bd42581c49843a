/* The forward pass of "NeuroRule: Bridging Vision and Logic with Differentiable Rule Induction".
 * Equations have the numbers of its supplement, whose (1) to (7) are the loss (loss.h). "Main"
 * numbers are the main paper's, as the supplement cites them.
 *
 * A scene has N entities of C classes. There are P predicates, and R rules of at most L atoms.
 *
 *   main (2)     z_P(s, o) = W_P · g(s, o) + b_P                 score_predicates
 *                t_P(s, o) = σ(z_P)                              ns_predicate_truth
 *   main (5, 6)  β_l = softmax(selection logits of slot l)       ns_selection_weights
 *                A_l = Σ_P β_{l,P} t_P                           ns_apply_rules
 *   (8)          t_body(s, o) = max_e Π_l A_l(e_l, e_{l+1})      ns_apply_rules
 *   (9)          max_j x_j ≈ τ log Σ_j exp(x_j / τ)              kernels/neurorule/bodies.h
 *   (10)         score_r(s, o) = α_r · t_body^r(s, o)            ns_apply_rules
 *                ρ_P = c_P + Σ_{r: head P} score_r               chain_rules
 *                y_P = u_P z_P + v_P ρ_P + d_P                   ns_fuse
 *
 * The path e leads from s to o, and P(s, o) has the probability σ(y_P). With a chaining depth H
 * above 1, the next round has t = σ(y). inference/explanation.h ranks rules by Eq. (10).
 *
 * Departures, whose reasons are in docs/models/neurorule.md:
 *   - Eq. (9) is applied to ln x, hop by hop, unless rules.exists = "literal". Hardened rules
 *     take the exact maximum of Eq. (8).
 *   - Rules read t without a gradient (rules.detach), and ρ has a bias c (rules.bias).
 *   - Our own are the layers g, inverse and neutral atoms, a class guard U on each variable, bodies
 *     of two atoms on one pair, conditions (rules/rule.h), and the form of the fusion y.
 *   - With rules.residual, u = v = 1 and c = d = 0: rules correct perception. */
#ifndef NS_NEURORULE_FORWARD_H
#define NS_NEURORULE_FORWARD_H

#include "neurorule/model.h"

typedef struct {
    ns_model_part rules;  /* NS_SOFT_RULES, NS_HARD_RULES, or NS_PERCEPTION for none */
    bool frozen;          /* perception runs without gradients */
    bool classify;        /* the model predicts the classes, and ignores the batch's */
    bool open_vocabulary; /* held-out names take part */
} ns_pass;

/* The rows of a batch are the entities, or the ordered pairs (pairs.h), of one scene after another.
 */
typedef struct {
    ns_tensor *log_q;                /* [entities][C]; NULL unless it classifies */
    ns_tensor *class_probs;          /* [entities][C + 1]: q, and 1 for "any" */
    ns_tensor *predicate_embeddings; /* W[P][D] */
    ns_tensor *neural_logits;        /* z[pairs][P] */
    ns_tensor *fused_logits;         /* y[pairs][P]; z without rules */
    /* Of the last round; empty without rules. */
    ns_rule_module module;
    ns_tensor *truth; /* t[pairs][P] */
    ns_rule_scores rule_scores;
    ns_tensor *rule_logits; /* ρ[pairs][P] */
} ns_model_output;

/* Its batch then needs paths. */
bool ns_pass_has_chains(const ns_scene_model *model, ns_pass pass);

ns_model_output ns_model_forward(ns_scene_model *model, ns_tape *tape, const ns_scene_batch *batch,
                                 ns_pass pass);

#endif
