#include "grounding/map_search.h"

#include "core/memory.h"

#define ANNEALING_RUNS 8

typedef struct {
    const ns_cluster_evidence *evidence;
    int64_t total, checks_left;
    int32_t *assignment;
    int32_t order[NS_MOST_SYMBOLS];        /* of clusters: the most used first */
    int32_t symbol_order[NS_MOST_SYMBOLS]; /* random */
    int32_t *decided;                      /* groups, by the depth that names their last cluster */
    int32_t decided_first[NS_MOST_SYMBOLS + 2];
    bool taken[NS_MOST_SYMBOLS];
    ns_cluster_map map;
    ns_best_maps best;
} search;

static const int32_t *row_of(const ns_cluster_evidence *e, int64_t group)
{
    return e->rows + group * (e->diagram->slots + e->diagram->label_size);
}

bool ns_map_explains(const ns_cluster_evidence *evidence, const int32_t *symbol_of, int64_t group,
                     int32_t *assignment)
{
    const int32_t *row = row_of(evidence, group);
    int slots = evidence->diagram->slots;
    for (int slot = 0; slot < slots; slot++)
        assignment[slot] = symbol_of[row[slot]];
    return ns_diagram_holds(evidence->diagram, assignment, row + slots);
}

/* The examples that the current map fails among decided[begin..end). */
static int64_t count_failures(search *s, int32_t begin, int32_t end)
{
    int64_t failures = 0;
    s->checks_left -= end - begin + 1;
    for (int32_t at = begin; at < end; at++) {
        if (!ns_map_explains(s->evidence, s->map.symbol_of, s->decided[at], s->assignment))
            failures += s->evidence->counts[s->decided[at]];
    }
    return failures;
}

static bool would_be_kept(const ns_best_maps *best, int64_t explained)
{
    return best->count < NS_KEPT_MAPS || explained > best->maps[NS_KEPT_MAPS - 1].explained;
}

static void offer(search *s, int64_t explained)
{
    ns_best_maps *best = &s->best;
    if (!would_be_kept(best, explained))
        return;
    size_t bytes = (size_t)s->evidence->clusters * sizeof(int32_t);
    for (int i = 0; i < best->count; i++) {
        if (memcmp(best->maps[i].symbol_of, s->map.symbol_of, bytes) == 0)
            return;
    }
    int at = best->count < NS_KEPT_MAPS ? best->count++ : NS_KEPT_MAPS - 1;
    for (; at > 0 && best->maps[at - 1].explained < explained; at--)
        best->maps[at] = best->maps[at - 1];
    best->maps[at] = s->map;
    best->maps[at].explained = explained;
}

/* `bound` assumes that every undecided group will hold. Promising symbols go first, so that good
 * maps are found early and prune the rest. */
static void branch(search *s, int depth, int64_t bound)
{
    if (depth == s->evidence->clusters) {
        offer(s, bound);
        return;
    }
    int32_t *symbol = &s->map.symbol_of[s->order[depth]], choices[NS_MOST_SYMBOLS];
    int64_t bounds[NS_MOST_SYMBOLS];
    int count = 0;
    for (int i = 0; i < s->evidence->symbols; i++) {
        *symbol = s->symbol_order[i];
        if (s->taken[*symbol])
            continue;
        int64_t left =
            bound - count_failures(s, s->decided_first[depth], s->decided_first[depth + 1]);
        int at = count++;
        for (; at > 0 && bounds[at - 1] < left; at--) {
            bounds[at] = bounds[at - 1];
            choices[at] = choices[at - 1];
        }
        bounds[at] = left;
        choices[at] = *symbol;
    }
    for (int i = 0; i < count && would_be_kept(&s->best, bounds[i]); i++) {
        if (s->checks_left < 0 && s->best.count > 0) {
            s->best.exact = false;
            return;
        }
        *symbol = choices[i];
        s->taken[choices[i]] = true;
        branch(s, depth + 1, bounds[i]);
        s->taken[choices[i]] = false;
    }
}

static void swap(int32_t *values, int i, int j)
{
    int32_t held = values[i];
    values[i] = values[j];
    values[j] = held;
}

/* The map is kept as a permutation of all symbols, so a swap may also bring in an unused one. */
static void anneal(search *s, int64_t moves, ns_random *random)
{
    const ns_cluster_evidence *e = s->evidence;
    ns_permutation(s->map.symbol_of, e->symbols, ns_random_next(random));
    int64_t explained = 0;
    for (int64_t move = 0; move < moves; move++) {
        double temperature = 0.05 * (double)s->total * pow(0.01, (double)move / (double)moves);
        int i = ns_random_below(random, e->clusters);
        int j = (i + 1 + ns_random_below(random, e->symbols - 1)) % e->symbols;
        swap(s->map.symbol_of, i, j);
        int64_t proposed = s->total - count_failures(s, 0, e->groups);
        offer(s, proposed);
        if (ns_random_unit(random) < exp((double)(proposed - explained) / temperature))
            explained = proposed;
        else
            swap(s->map.symbol_of, i, j);
    }
}

static void order_clusters(search *s)
{
    const ns_cluster_evidence *e = s->evidence;
    int64_t uses[NS_MOST_SYMBOLS] = {0};
    for (int32_t group = 0; group < e->groups; group++) {
        s->total += e->counts[group];
        for (int slot = 0; slot < e->diagram->slots; slot++)
            uses[row_of(e, group)[slot]] += e->counts[group];
    }
    for (int cluster = 0; cluster < e->clusters; cluster++) {
        s->order[cluster] = cluster;
        for (int at = cluster; at > 0 && uses[s->order[at - 1]] < uses[cluster]; at--)
            swap(s->order, at - 1, at);
    }
}

static void sort_groups(search *s)
{
    const ns_cluster_evidence *e = s->evidence;
    int32_t depth_of[NS_MOST_SYMBOLS] = {0}, *deciding = NS_NEW(int32_t, e->groups);
    for (int depth = 0; depth < e->clusters; depth++)
        depth_of[s->order[depth]] = depth;
    for (int32_t group = 0; group < e->groups; group++) {
        for (int slot = 0; slot < e->diagram->slots; slot++)
            deciding[group] = NS_MAX(deciding[group], depth_of[row_of(e, group)[slot]]);
        s->decided_first[deciding[group] + 2]++;
    }
    for (int depth = 0; depth < e->clusters; depth++)
        s->decided_first[depth + 2] += s->decided_first[depth + 1];
    for (int32_t group = 0; group < e->groups; group++)
        s->decided[s->decided_first[deciding[group] + 1]++] = group;
    free(deciding);
}

ns_best_maps ns_search_maps(const ns_cluster_evidence *evidence, int64_t budget, uint64_t key)
{
    search s = {.evidence = evidence,
                .checks_left = budget,
                .assignment = NS_NEW(int32_t, evidence->diagram->slots),
                .decided = NS_NEW(int32_t, evidence->groups),
                .best.exact = true};
    ns_random random = {key, 0};
    ns_permutation(s.symbol_order, evidence->symbols, ns_random_next(&random));
    order_clusters(&s);
    sort_groups(&s);
    branch(&s, 0, s.total);
    for (int run = 0; !s.best.exact && run < ANNEALING_RUNS; run++)
        anneal(&s, NS_MAX(100, budget / ANNEALING_RUNS / (evidence->groups + 1)), &random);
    free(s.assignment);
    free(s.decided);
    return s.best;
}
