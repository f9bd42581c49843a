#include "neurorule/inference/explanation.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"

#define MIN_CONTRIBUTION 0.0005
#define ROUNDING 1e-4 /* of the terms' summed sizes */

static float atom_truth(const ns_scene_graph *graph, int atom, int from, int to)
{
    int predicates = graph->vocabulary->predicates.count;
    return graph->prediction
        .truth[atom < predicates ? ns_triplet_place(graph, from, to, atom)
                                 : ns_triplet_place(graph, to, from, atom - predicates)];
}

static float guard_truth(const ns_scene_graph *graph, int guard, int entity)
{
    int classes = graph->vocabulary->classes.count;
    return guard == classes ? 1 : graph->prediction.class_probs[entity * classes + guard];
}

/* The intermediate entities that attain the maximum of Eq. (8). A path is at the subject s at step
 * 0, and never returns there: B_l(y) = max_x B_(l−1)(x) · A_l(x, y) · U_l(y). */
static void find_best_path(const ns_scene_graph *graph, const ns_rule *rule, int *entities)
{
    int n = graph->prediction.entities.count, steps = ns_rule_atoms(rule->shape), s = entities[0];
    double best[NS_RULE_GUARDS][NS_MAX_ENTITIES] = {0};
    int before[NS_RULE_GUARDS][NS_MAX_ENTITIES] = {0};
    best[0][s] = 1;
    for (int l = 1; l <= steps; l++) {
        for (int y = 0; y < n; y++) {
            for (int x = 0; x < n && y != s; x++) {
                double value = best[l - 1][x] * atom_truth(graph, rule->atoms[l - 1], x, y);
                if (value > best[l][y]) {
                    best[l][y] = value;
                    before[l][y] = x;
                }
            }
            best[l][y] *= guard_truth(graph, rule->guards[l], y);
        }
    }
    /* Without a path, the diagonal's 0 makes the body 0. */
    for (int l = steps; l > 1; l--)
        entities[l - 1] = best[l][entities[l]] > 0 ? before[l][entities[l]] : entities[l];
}

static ns_rule_firing fire(const ns_scene_graph *graph, const ns_rule_base *rule_base, int number,
                           const ns_ranked_triplet *triplet)
{
    const ns_rule *rule = &rule_base->rules[number];
    ns_rule_firing firing = {.rule = number,
                             .share = ns_rule_share(rule_base, triplet->predicate, rule->head),
                             .body = 1,
                             .entities = {triplet->subject}};
    firing.entities[ns_rule_guards(rule->shape) - 1] = triplet->object;
    if (rule->shape != NS_PAIR_RULE)
        find_best_path(graph, rule, firing.entities);
    firing.literal_count =
        ns_rule_literals(rule, rule_base->predicates, rule_base->classes, firing.literals);
    for (int i = 0; i < firing.literal_count; i++) {
        ns_literal literal = firing.literals[i];
        int first = firing.entities[literal.variables[0]];
        int second = firing.entities[literal.variables[1]];
        firing.truths[i] = literal.arity == 1 ? guard_truth(graph, literal.name, first)
                                              : atom_truth(graph, literal.name, first, second);
        firing.body *= firing.truths[i];
    }
    firing.contribution = rule_base->rule_gains[triplet->predicate] * firing.share *
                          rule_base->weights[number] * firing.body;
    return firing;
}

static int by_contribution(const void *left, const void *right)
{
    const ns_rule_firing *a = left, *b = right;
    double size_a = fabs(a->contribution), size_b = fabs(b->contribution);
    return size_a == size_b ? a->rule - b->rule : size_a > size_b ? -1 : 1;
}

/* Returns whether the terms add up. */
static bool explain(ns_explanation *e, const ns_scene_graph *graph, const ns_rule_base *rule_base,
                    const ns_ranked_triplet *triplet, int max_rules)
{
    int p = triplet->predicate, count = 0;
    int64_t place = ns_triplet_place(graph, triplet->subject, triplet->object, p);
    *e = (ns_explanation){.triplet = *triplet,
                          .logit = graph->prediction.fused_logits[place],
                          .neural_logits = graph->prediction.neural_logits[place],
                          .firings = NS_NEW(ns_rule_firing, rule_base->count)};
    e->perception = rule_base->perception_gains[p] * e->neural_logits;
    e->biases = (double)rule_base->rule_gains[p] * rule_base->biases[p] + rule_base->offsets[p];
    for (int r = 0; r < rule_base->count; r++) {
        if (ns_rule_share(rule_base, p, rule_base->rules[r].head) != 0)
            e->firings[count++] = fire(graph, rule_base, r, triplet);
    }
    qsort(e->firings, (size_t)count, sizeof *e->firings, by_contribution);

    double sum = e->perception + e->biases, size = 1 + fabs(e->perception) + fabs(e->biases);
    for (int i = 0; i < count; i++) {
        double contribution = e->firings[i].contribution;
        if (i < max_rules && fabs(contribution) >= MIN_CONTRIBUTION)
            e->firing_count++;
        else
            e->others += contribution;
        sum += contribution;
        size += fabs(contribution);
    }
    e->firings = ns_resize(e->firings, e->firing_count + 1, sizeof *e->firings);
    e->other_count = count - e->firing_count;
    e->residual = e->logit - sum;
    return fabs(e->residual) <= ROUNDING * size;
}

ns_status ns_reasoning_trace(ns_reasoning *reasoning, const ns_scene_graph *graph,
                             const ns_rule_base *rule_base, int max_rules, ns_error *err)
{
    *reasoning = (ns_reasoning){graph, rule_base, NS_NEW(ns_explanation, graph->count)};
    for (int i = 0; i < graph->count; i++) {
        const ns_ranked_triplet *triplet = &graph->triplets[i];
        ns_explanation *e = &reasoning->explanations[i];
        if (!explain(e, graph, rule_base, triplet, max_rules))
            return ns_fail(err, NS_FAILED,
                           "the terms of %.200s(%d, %d) add up to %g, but the model gave %g; "
                           "nesy selftest checks this machine",
                           graph->vocabulary->predicates.names[triplet->predicate],
                           triplet->subject, triplet->object, e->logit - e->residual, e->logit);
    }
    return NS_OK;
}

void ns_reasoning_free(ns_reasoning *reasoning)
{
    for (int i = 0; reasoning->explanations && i < reasoning->graph->count; i++)
        free(reasoning->explanations[i].firings);
    free(reasoning->explanations);
    *reasoning = (ns_reasoning){0};
}
