/* NeuroRule's forward pass: perception z, rounds of rules ρ, and their fusion y. */
#ifndef NS_NEURORULE_FORWARD_H
#define NS_NEURORULE_FORWARD_H

#include "neurorule/model.h"

typedef struct {
    ns_model_part rules; /* NS_SOFT_RULES, NS_HARD_RULES, or NS_PERCEPTION for none */
    bool frozen;         /* perception runs without gradients */
    bool classify;       /* the model tells the classes itself, and ignores the batch's */
    bool open;           /* held-out names take part */
} ns_pass;

/* Without rules, `fused_logits` is z and the members from `truth` on are empty. */
typedef struct {
    ns_tensor *log_q;      /* [entities][C]; NULL unless it classifies */
    ns_tensor *embeddings; /* W[P][D] */
    ns_tensor *neural_logits, *fused_logits;
    ns_tensor *truth, *guards, *rule_logits; /* of the last round; guards are [entities][C + 1] */
    ns_rule_scores rule_scores;
    ns_rule_module module;
} ns_model_output;

ns_model_output ns_model_forward(ns_scene_model *model, ns_tape *tape, const ns_scene_batch *batch,
                                 ns_pass pass);

#endif
