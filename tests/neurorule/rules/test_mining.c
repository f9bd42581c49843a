#include "neurorule/rules/class_mining.h"
#include "neurorule/rules/mining.h"
#include "tests/support/test.h"

enum { N = 5, P = 3, ATOMS = 2 * P + 1, SCENES = 40, CLASSES = 1 };

typedef bool graph[N][N][P];

static bool holds(const graph facts, const ns_rule *rule, int slot, int s, int x, int o)
{
    bool pair = rule->shape == NS_PAIR_RULE, last = slot == ns_rule_atoms(rule->shape) - 1;
    int atom = rule->atoms[slot];
    for (int y = 0; y < N; y++) {
        bool step = atom == 2 * P || (atom < P ? facts[x][y][atom] : facts[y][x][atom - P]);
        if (step && y != s && (y == o || !(pair || last)) &&
            (last || holds(facts, rule, slot + 1, s, pair ? x : y, o)))
            return true;
    }
    return false;
}

/* h / (n + 20), or 0 for a body that is too rare. */
static double score(const graph *graphs, const ns_rule *rule)
{
    int all = 0, hits = 0;
    for (int at = 0; at < SCENES * N * N; at++) {
        int s = at / N % N, o = at % N;
        bool body = holds(graphs[at / N / N], rule, 0, s, s, o);
        all += body;
        hits += body && graphs[at / N / N][s][o][rule->head];
    }
    return hits >= 5 ? hits / (all + 20.0) : 0;
}

static void add_random_scene(ns_miner *miner, graph facts)
{
    ns_entity entities[N] = {0};
    ns_relation relations[N * N * P];
    ns_scene scene = {.annotated = {N, .list = entities}, .relations = relations};
    for (int at = 0; at < N * N * P; at++) {
        ns_relation r = {at / P / N, at / P % N, at % P, 1};
        if (r.subject != r.object && test_between(0, 2 + 2 * r.predicate) == 0) {
            facts[r.subject][r.object][r.predicate] = true;
            relations[scene.relation_count++] = r;
        }
    }
    ns_view view;
    ns_view_scene(&view, &scene, NS_VIEW_ANNOTATED, (ns_held_out){0});
    CU_ASSERT(ns_miner_add(miner, &view));
}

/* Mined pairs have ascending atoms, and mined chains no neutral one. */
static int count_better(const graph *graphs, ns_rule rule, double bar)
{
    int better = 0, slots = ns_rule_atoms(rule.shape);
    for (int body = 0; body < (int)pow(ATOMS, slots); body++) {
        bool allowed = true;
        for (int slot = 0, digits = body; slot < slots; slot++, digits /= ATOMS) {
            rule.atoms[slot] = digits % ATOMS;
            allowed &= ns_atom_allowed(&rule, P, slot, rule.atoms[slot]) &&
                       (rule.shape == NS_PAIR_RULE || rule.atoms[slot] < 2 * P);
        }
        allowed &= rule.shape != NS_PAIR_RULE || rule.atoms[0] < rule.atoms[1];
        better += allowed && score(graphs, &rule) > bar;
    }
    return better;
}

TEST(mining_finds_the_best_bodies_that_counting_finds)
{
    graph *graphs = HOST(graph, SCENES);
    ns_miner *miner = ns_miner_new((int64_t[]){1, 3, 2}, P, CLASSES);
    for (int scene = 0; scene < SCENES; scene++)
        add_random_scene(miner, graphs[scene]);
    for (ns_rule_shape shape = NS_PAIR_RULE; shape <= NS_CHAIN_3; shape++) {
        for (int head = 0; head < 2; head++) {
            ns_rule best[3];
            CU_ASSERT_FATAL(ns_miner_best(miner, head, shape, 3, best) == 3);
            double first = score(graphs, &best[0]), third = score(graphs, &best[2]);
            CU_ASSERT(first >= score(graphs, &best[1]) && score(graphs, &best[1]) >= third &&
                      third > 0);
            CU_ASSERT(count_better(graphs, best[0], first) == 0 &&
                      count_better(graphs, best[2], third) <= 2);
        }
    }
    ns_miner_free(miner);
}

TEST(class_mining_prefers_the_class_that_tells_most_and_skips_the_rest)
{
    ns_entity entities[4] = {{.category = 0}, {.category = 0}, {.category = 1}, {.category = 2}};
    ns_relation relations[] = {{0, 3, 1, 1}, {1, 3, 1, 1}};
    ns_scene scene = {
        .annotated = {4, .list = entities}, .relations = relations, .relation_count = 2};
    ns_view view;
    ns_view_scene(&view, &scene, NS_VIEW_ANNOTATED, (ns_held_out){0});
    ns_class_miner miner = ns_class_miner_new(2, 3);
    ns_rule best[3];
    for (int scenes = 1; scenes <= 3; scenes++) {
        ns_class_miner_add(&miner, &view);
        CU_ASSERT_EQUAL(ns_class_miner_best(&miner, 1, 3, best), scenes < 3 ? 0 : 2);
    }
    CU_ASSERT(ns_rule_compare(&best[0], &(ns_rule){1, NS_PAIR_RULE, {4, 4}, .guards = {3, 2}}) ==
              0);
    CU_ASSERT(ns_rule_compare(&best[1], &(ns_rule){1, NS_PAIR_RULE, {4, 4}, .guards = {0, 3}}) ==
              0);
    CU_ASSERT_EQUAL(ns_class_miner_best(&miner, 0, 3, best), 0);
    ns_class_miner_free(&miner);
}
