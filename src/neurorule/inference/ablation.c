#include "neurorule/inference/ablation.h"

#include "core/memory.h"

static bool is_chosen(const ns_scene_graph *graph, const ns_ranked_triplet *triplet)
{
    for (const ns_ranked_triplet *t = graph->triplets; t < graph->triplets + graph->count; t++) {
        if (t->subject == triplet->subject && t->object == triplet->object &&
            t->predicate == triplet->predicate)
            return true;
    }
    return false;
}

static ns_ablation outcome_in(const ns_scene_graph *graph, const ns_ranked_triplet *triplet,
                              bool graph_constraint)
{
    ns_ablation outcome = {true, is_chosen(graph, triplet), ns_triplet_probability(graph, triplet),
                           .winner = triplet->predicate};
    const float *logits = graph->prediction.fused_logits +
                          ns_triplet_place(graph, triplet->subject, triplet->object, 0);
    for (int p = 0; p < graph->vocabulary->predicates.count; p++) {
        bool competes =
            !graph->defined || !(graph->defined[p] || graph->defined[triplet->predicate]);
        if (competes && logits[p] > logits[outcome.winner])
            outcome.winner = p;
    }
    outcome.loses_pair =
        graph_constraint && !outcome.predicted && outcome.winner != triplet->predicate;
    return outcome;
}

/* Serves every firing of that rule. */
static void ablate(ns_reasoning *reasoning, ns_scene_predictor *predictor,
                   const ns_triplet_choice *choice, int rule)
{
    ns_scene_graph graph = *reasoning->graph;
    graph.prediction =
        ns_scene_predictor_run_without(predictor, &graph.scene, graph.detected, rule);
    ns_choose_triplets(&graph, choice, &(ns_error){""});
    for (ns_explanation *e = reasoning->explanations;
         e < reasoning->explanations + reasoning->graph->count; e++) {
        for (int f = 0; f < e->firing_count; f++) {
            if (e->firings[f].rule == rule)
                e->firings[f].without = outcome_in(&graph, &e->triplet, choice->graph_constraint);
        }
    }
    free(graph.triplets);
}

void ns_ablate_rules(ns_reasoning *reasoning, ns_scene_predictor *predictor,
                     const ns_triplet_choice *choice)
{
    ns_scene_graph graph = *reasoning->graph;
    ns_choose_triplets(&graph, choice, &(ns_error){""});
    for (ns_explanation *e = reasoning->explanations;
         e < reasoning->explanations + reasoning->graph->count; e++) {
        e->predicted = is_chosen(&graph, &e->triplet);
        for (int f = 0; f < e->firing_count; f++) {
            if (!e->firings[f].without.known)
                ablate(reasoning, predictor, choice, e->firings[f].rule);
        }
    }
    free(graph.triplets);
}
