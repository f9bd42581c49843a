/* The paper's reasoning chains (supplement, Sec. 5): the rules of highest score, Eq. (10), with
 * their intermediate entities. Here score_r = α_r t_body^r is also multiplied by the fusion's gain,
 * so that the terms sum to the logit y (neurorule/rules/rule_base.h). The bodies are computed anew
 * from the truth values, so that sum checks the back end. */
#ifndef NS_NEURORULE_INFERENCE_EXPLANATION_H
#define NS_NEURORULE_INFERENCE_EXPLANATION_H

#include "neurorule/inference/scene_graph.h"
#include "neurorule/rules/rule_text.h"

/* A rule on its best path. Of equal paths, each step back takes the lowest entity. */
typedef struct {
    int rule;
    double share, body;
    double contribution;          /* rule gain · share · weight · body */
    int entities[NS_RULE_GUARDS]; /* by variable, from subject to object */
    int literal_count;
    ns_literal literals[NS_RULE_LITERALS];
    float truths[NS_RULE_LITERALS]; /* their product is the body */
} ns_rule_firing;

/* logit = perception + Σ contributions + others + biases + residual */
typedef struct {
    ns_ranked_triplet triplet;
    double logit, neural_logits; /* y and z */
    double perception;           /* perception gain · z */
    double biases;               /* rule gain · bias + offset */
    int firing_count, other_count;
    ns_rule_firing *firings; /* by falling size of contribution */
    double others;           /* the contributions of the remaining rules */
    double residual;         /* the back end's rounding */
} ns_explanation;

/* One for each of a graph's triplets. */
typedef struct {
    const ns_scene_graph *graph;
    const ns_rule_base *rule_base;
    ns_explanation *explanations;
} ns_reasoning;

/* Singles out at most `max_rules` rules a triplet, none with a contribution that rounds to 0.000.
 * Fails if a residual is more than rounding. Free it on failure too. */
ns_status ns_reasoning_trace(ns_reasoning *reasoning, const ns_scene_graph *graph,
                             const ns_rule_base *rule_base, int max_rules, ns_error *err);
void ns_reasoning_free(ns_reasoning *reasoning);

#endif
