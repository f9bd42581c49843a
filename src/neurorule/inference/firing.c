#include "neurorule/inference/firing.h"

#include "core/memory.h"
#include "kernels/neurorule/scenes.h"

static float relation_truth(const ns_scene_graph *graph, int predicate, int from, int to)
{
    int64_t row = from < 0 || to < 0 ? -1 : ns_row_of(&graph->prediction.pairs, from, to);
    return row < 0 ? 0
                   : graph->prediction.truth[row * graph->vocabulary->predicates.count + predicate];
}

static float atom_truth(const ns_scene_graph *graph, int atom, int from, int to)
{
    int predicates = graph->vocabulary->predicates.count;
    return atom < predicates ? relation_truth(graph, atom, from, to)
                             : relation_truth(graph, atom - predicates, to, from);
}

static float guard_truth(const ns_scene_graph *graph, int guard, int entity)
{
    int classes = graph->vocabulary->classes.count;
    return guard == classes ? 1 : graph->prediction.class_probs[entity * classes + guard];
}

/* The intermediate entities that attain the maximum of Eq. (8). A path is at the subject s at step
 * 0, and never returns there: B_l(y) = max_x B_(l−1)(x) · A_l(x, y) · U_l(y). Here x and y are
 * places among the partners of s. */
static void find_best_path(const ns_scene_graph *graph, const ns_rule *rule, int *entities)
{
    const ns_scene_pairs *pairs = &graph->prediction.pairs;
    int steps = ns_rule_atoms(rule->shape), s = entities[0], first = ns_first_row(pairs, s);
    int n = ns_first_row(pairs, s + 1) - first, end = ns_row_of(pairs, s, entities[steps]) - first;
    double *best = NS_NEW(double, (int64_t)(steps + 1) * n);
    int *before = NS_NEW(int, (int64_t)(steps + 1) * n);
    best[ns_row_of(pairs, s, s) - first] = 1;
    for (int l = 1; l <= steps; l++) {
        for (int y = l == steps ? end : 0; y < (l == steps ? end + 1 : n); y++) {
            int to = ns_object_in(pairs, s, first + y), at = l * n + y;
            for (int x = 0; x < n && to != s; x++) {
                double value = best[(l - 1) * n + x];
                if (value > best[at])
                    value *= atom_truth(graph, rule->atoms[l - 1],
                                        ns_object_in(pairs, s, first + x), to);
                if (value > best[at]) {
                    best[at] = value;
                    before[at] = x;
                }
            }
            best[at] *= guard_truth(graph, rule->guards[l], to);
        }
    }
    /* Without a path, the diagonal's 0 makes the body 0. */
    for (int l = steps, y = end; l > 1; l--) {
        y = best[l * n + y] > 0 ? before[l * n + y] : y;
        entities[l - 1] = ns_object_in(pairs, s, first + y);
    }
    free(best);
    free(before);
}

/* The entity other than the firing's two that best takes this place beside `fixed`, or −1. */
static int find_rival(const ns_scene_graph *graph, int predicate, int place, int fixed,
                      const ns_ranked_triplet *triplet, float *truth)
{
    const ns_scene_pairs *pairs = &graph->prediction.pairs;
    int rival = -1;
    *truth = 0;
    for (int row = ns_first_row(pairs, fixed); row < ns_first_row(pairs, fixed + 1); row++) {
        int other = ns_object_in(pairs, fixed, row);
        float t = relation_truth(graph, predicate, place ? fixed : other, place ? other : fixed);
        if (other != triplet->subject && other != triplet->object && (rival < 0 || t > *truth)) {
            rival = other;
            *truth = t;
        }
    }
    return rival;
}

static ns_ground_literal ground(const ns_scene_graph *graph, ns_literal literal,
                                const int *entities, const ns_ranked_triplet *triplet)
{
    ns_ground_literal g = {.rival = -1};
    for (int place = 0; place < literal.arity; place++) {
        int variable = literal.variables[place];
        g.entities[place] =
            variable != NS_OTHER_ENTITY
                ? entities[variable]
                : find_rival(graph, literal.name, place, entities[literal.variables[!place]],
                             triplet, &g.truth);
    }
    g.truth = g.relation = literal.arity == 1
                               ? guard_truth(graph, literal.name, g.entities[0])
                               : relation_truth(graph, literal.name, g.entities[0], g.entities[1]);
    for (int place = 0; place < literal.arity; place++) {
        if (literal.variables[place] == NS_OTHER_ENTITY)
            g.truth = ns_other_truth(g.relation);
        if (!literal.best[place])
            continue;
        g.rival =
            find_rival(graph, literal.name, place, g.entities[!place], triplet, &g.rival_relation);
        g.truth = ns_best_truth(g.relation, g.rival_relation);
    }
    g.truth = literal.negated ? 1 - g.truth : g.truth;
    return g;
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
        firing.ground[i] = ground(graph, firing.literals[i], firing.entities, triplet);
        firing.body *= firing.ground[i].truth;
    }
    firing.contribution = firing.share * rule_base->weights[number] * firing.body;
    return firing;
}

int ns_fire_rules(const ns_scene_graph *graph, const ns_rule_base *rule_base,
                  const ns_ranked_triplet *triplet, ns_rule_firing *firings, double *gain)
{
    int p = triplet->predicate, count = 0;
    double sum = 0;
    for (int r = 0; r < rule_base->count; r++) {
        if (ns_rule_share(rule_base, p, rule_base->rules[r].head) == 0)
            continue;
        firings[count] = fire(graph, rule_base, r, triplet);
        sum += firings[count++].contribution;
    }
    *gain = rule_base->rule_gains[p];
    if (rule_base->defined && rule_base->defined[p])
        *gain = sum > NS_DEFINED_MARGIN ? (ns_defined_logit((float)sum) - ns_defined_logit(0)) / sum
                                        : 0;
    for (int i = 0; i < count; i++)
        firings[i].contribution *= *gain;
    return count;
}
