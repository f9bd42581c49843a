#include "neurorule/inference/explanation.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "kernels/neurorule/scenes.h"
#include "neurorule/inference/circles.h"

#define MIN_CONTRIBUTION 0.0005
#define ROUNDING 1e-4 /* of the terms' summed sizes */

static int by_contribution(const void *left, const void *right)
{
    const ns_rule_firing *a = left, *b = right;
    double size_a = fabs(a->contribution), size_b = fabs(b->contribution);
    return size_a == size_b ? a->rule - b->rule : size_a > size_b ? -1 : 1;
}

/* Keeps the firings to show, and sums the others by kind. */
static void sort_out(ns_explanation *e, int count, const ns_rule_base *rule_base,
                     ns_circle_finder *circles, int max_rules)
{
    qsort(e->firings, (size_t)count, sizeof *e->firings, by_contribution);
    for (const ns_rule_firing *firing = e->firings; firing < e->firings + count; firing++) {
        bool counts = fabs(firing->contribution) >= MIN_CONTRIBUTION;
        bool defines = rule_base->defined && rule_base->defined[e->triplet.predicate];
        ns_rule_sum *sum = NULL;
        if (counts && !defines &&
            ns_is_class_prior(&rule_base->rules[firing->rule], rule_base->predicates))
            sum = &e->priors;
        else if (!counts || e->firing_count == max_rules)
            sum = &e->others;
        else if (ns_is_circular(circles, &e->triplet, firing))
            sum = &e->circular;
        if (sum)
            *sum = (ns_rule_sum){sum->contribution + firing->contribution, sum->count + 1};
        else
            e->firings[e->firing_count++] = *firing;
    }
    e->firings = ns_resize(e->firings, e->firing_count + 1, sizeof *e->firings);
}

/* Returns whether the terms add up. */
static bool explain(ns_explanation *e, const ns_reasoning *reasoning, ns_circle_finder *circles,
                    const ns_ranked_triplet *triplet, int max_rules)
{
    const ns_scene_graph *graph = reasoning->graph;
    const ns_rule_base *rule_base = reasoning->rule_base;
    int p = triplet->predicate;
    bool defined = rule_base->defined && rule_base->defined[p];
    int64_t place = ns_triplet_place(graph, triplet->subject, triplet->object, p);
    *e = (ns_explanation){.triplet = *triplet,
                          .logit = graph->prediction.fused_logits[place],
                          .neural_logits = graph->prediction.neural_logits[place],
                          .perception_gain = defined ? 0 : rule_base->perception_gains[p],
                          .firings = NS_NEW(ns_rule_firing, rule_base->count)};
    int count = ns_fire_rules(graph, rule_base, triplet, e->firings, &e->rule_gain);
    e->perception = defined ? 0 : e->perception_gain * e->neural_logits;
    e->biases =
        defined ? ns_defined_logit(0) : e->rule_gain * rule_base->biases[p] + rule_base->offsets[p];
    double sum = e->perception + e->biases, size = 1 + fabs(e->perception) + fabs(e->biases);
    for (int i = 0; i < count; i++) {
        sum += e->firings[i].contribution;
        size += fabs(e->firings[i].contribution);
    }
    sort_out(e, count, rule_base, circles, max_rules);
    e->residual = e->logit - sum;
    return fabs(e->residual) <= ROUNDING * size;
}

ns_status ns_reasoning_trace(ns_reasoning *reasoning, const ns_scene_graph *graph,
                             const ns_rule_base *rule_base, int max_rules, ns_error *err)
{
    *reasoning = (ns_reasoning){graph, rule_base, NS_NEW(ns_explanation, graph->count)};
    ns_circle_finder *circles = ns_circle_finder_new(graph, rule_base);
    ns_status status = NS_OK;
    for (int i = 0; status == NS_OK && i < graph->count; i++) {
        const ns_ranked_triplet *triplet = &graph->triplets[i];
        ns_explanation *e = &reasoning->explanations[i];
        if (!explain(e, reasoning, circles, triplet, max_rules))
            status = ns_fail(err, NS_FAILED,
                             "the terms of %.200s(%d, %d) add up to %g, but the model gave %g; "
                             "nesy selftest checks this machine",
                             graph->vocabulary->predicates.names[triplet->predicate],
                             triplet->subject, triplet->object, e->logit - e->residual, e->logit);
    }
    ns_circle_finder_free(circles);
    return status;
}

void ns_reasoning_free(ns_reasoning *reasoning)
{
    for (int i = 0; reasoning->explanations && i < reasoning->graph->count; i++)
        free(reasoning->explanations[i].firings);
    free(reasoning->explanations);
    *reasoning = (ns_reasoning){0};
}
