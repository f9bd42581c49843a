/* One rule applied to one triplet, worked out on the host from the truth values. */
#ifndef NS_NEURORULE_INFERENCE_FIRING_H
#define NS_NEURORULE_INFERENCE_FIRING_H

#include "neurorule/inference/scene_graph.h"
#include "neurorule/rules/rule_text.h"

/* A literal with entities for its variables. */
typedef struct {
    int entities[2]; /* for _, the strongest other entity; −1 if there is none */
    float truth;     /* of the whole literal */
    float relation;  /* t between those entities, before `not`, _ and `best` */
    int rival;       /* for `best`, the strongest rival of that entity, or −1 */
    float rival_relation;
} ns_ground_literal;

/* What becomes of the triplet when the model runs without a rule. */
typedef struct {
    bool known, predicted;
    double probability;
    int winner;      /* the pair's likeliest predicate then */
    bool loses_pair; /* to that predicate, under the graph constraint */
} ns_ablation;

/* On its best path. Of equal paths, each step back takes the lowest entity. */
typedef struct {
    int rule;
    double share, body;
    double contribution;          /* gain · share · weight · body */
    int entities[NS_RULE_GUARDS]; /* by variable, from subject to object */
    int literal_count;
    ns_literal literals[NS_RULE_LITERALS];
    ns_ground_literal ground[NS_RULE_LITERALS]; /* the product of their truths is the body */
    ns_ablation without;
} ns_rule_firing;

/* Fills firings[rule_base->count] with the rules that count for the triplet, and returns how many.
 * *gain is the fusion's v; for a defined predicate, the factor that takes its logit from that of 0
 * to that of Σ weight · body. */
int ns_fire_rules(const ns_scene_graph *graph, const ns_rule_base *rule_base,
                  const ns_ranked_triplet *triplet, ns_rule_firing *firings, double *gain);

#endif
