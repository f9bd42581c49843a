/* The paper's reasoning chains (supplement, Sec. 5): the rules of highest score, Eq. (10), with
 * their intermediate entities. Here score_r = α_r t_body^r is also multiplied by the fusion's gain,
 * so that the terms sum to the logit y (neurorule/rules/rule_base.h). The bodies are computed anew
 * from the truth values, so that sum checks the back end. */
#ifndef NS_NEURORULE_INFERENCE_EXPLANATION_H
#define NS_NEURORULE_INFERENCE_EXPLANATION_H

#include "neurorule/inference/firing.h"

/* Rules that are summed, and not shown one by one. */
typedef struct {
    double contribution;
    int count;
} ns_rule_sum;

/* logit = perception + Σ contributions + priors + circular + others + biases + residual */
typedef struct {
    ns_ranked_triplet triplet;
    double logit, neural_logits; /* y and z */
    double perception_gain, rule_gain;
    double perception; /* perception gain · z */
    double biases;     /* rule gain · bias + offset; for a defined predicate, the logit of 0 */
    bool predicted;    /* it is in the graph that `predict` gives (ablation.h) */
    int firing_count;
    ns_rule_firing *firings; /* by falling size of contribution */
    ns_rule_sum priors;      /* rules of classes alone that contribute */
    ns_rule_sum circular;    /* that would have been shown (circles.h) */
    ns_rule_sum others;
    double residual; /* the back end's rounding */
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
