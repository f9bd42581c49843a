#include "neurorule/rules/mining.h"

#include <string.h>

#include "core/memory.h"

#define MAX_PREDICATES 128
#define MAX_PATHS 2e8
#define MIN_HITS 5
#define SMOOTHING 20

/* Every relation is an edge, and so is its inverse. Atoms count among the predicates in use. */
typedef struct {
    int32_t from, to, atom;
} edge;

typedef struct {
    int n, edge_count, fact_count;
    edge *edges;     /* by ascending from, to, atom */
    int32_t *firsts; /* [n² + 1]: the first edge of each ordered pair */
    ns_relation *facts;
} graph;

/* A body is a number: its atoms as digits, the last one lowest. */
struct ns_miner {
    int predicates, classes, used, base;
    int32_t *place_of, *predicate_at;
    graph *graphs;
    int graph_count;
    double paths;
    int32_t *groundings[NS_CHAIN_4]; /* by shape and body; NULL until counted */
    int32_t *hits;
    uint32_t *stamps, clock; /* a body counts once for a pair, however many paths it has */
    int32_t *touched;
    int64_t touched_count;
};

static int by_falling_count(const void *a, const void *b, void *counts)
{
    int32_t first = *(const int32_t *)a, second = *(const int32_t *)b;
    int64_t gap = ((const int64_t *)counts)[second] - ((const int64_t *)counts)[first];
    return gap != 0 ? (gap > 0) - (gap < 0) : first - second;
}

static int64_t body_count(const ns_miner *m, ns_rule_shape shape)
{
    return (int64_t)m->base * m->base * (shape == NS_CHAIN_3 ? m->base : 1);
}

ns_miner *ns_miner_new(const int64_t *counts, int predicates, int classes)
{
    ns_miner *m = NS_NEW(ns_miner, 1);
    *m = (ns_miner){predicates, classes, .used = NS_MIN(predicates, MAX_PREDICATES)};
    m->base = 2 * m->used + 1;
    m->place_of = NS_NEW(int32_t, predicates);
    m->predicate_at = NS_NEW(int32_t, predicates);
    for (int p = 0; p < predicates; p++)
        m->predicate_at[p] = p;
    qsort_r(m->predicate_at, (size_t)predicates, sizeof(int32_t), by_falling_count, (void *)counts);
    for (int place = 0; place < predicates; place++)
        m->place_of[m->predicate_at[place]] = place;
    m->hits = NS_NEW(int32_t, body_count(m, NS_CHAIN_3));
    m->stamps = NS_NEW(uint32_t, body_count(m, NS_CHAIN_3));
    m->touched = NS_NEW(int32_t, body_count(m, NS_CHAIN_3));
    return m;
}

void ns_miner_free(ns_miner *miner)
{
    for (graph *g = miner->graphs; g < miner->graphs + miner->graph_count; g++) {
        free(g->edges);
        free(g->firsts);
        free(g->facts);
    }
    for (int shape = 0; shape < NS_COUNT(miner->groundings); shape++)
        free(miner->groundings[shape]);
    free(miner->graphs);
    free(miner->place_of);
    free(miner->predicate_at);
    free(miner->hits);
    free(miner->stamps);
    free(miner->touched);
    free(miner);
}

static int edge_order(const void *a, const void *b)
{
    const edge *first = a, *second = b;
    return first->from != second->from ? first->from - second->from
           : first->to != second->to   ? first->to - second->to
                                       : first->atom - second->atom;
}

/* An edge out of x is at or after begin(x, 0) and before begin(x + 1, 0). */
static const edge *begin(const graph *g, int from, int to)
{
    return g->edges + g->firsts[from * g->n + to];
}

static double degree(const graph *g, int x)
{
    return (double)(begin(g, x + 1, 0) - begin(g, x, 0));
}

bool ns_miner_add(ns_miner *miner, const ns_view *view)
{
    int n = view->count, relations = view->scene.relation_count;
    graph g = {n, .edges = NS_NEW(edge, 2 * (int64_t)relations),
               .firsts = NS_NEW(int32_t, (int64_t)n * n + 1),
               .facts = NS_NEW(ns_relation, relations)};
    for (int i = 0; i < relations; i++) {
        ns_relation r;
        if (!ns_view_relation(view, i, &r))
            continue;
        g.facts[g.fact_count++] = r;
        int atom = miner->place_of[r.predicate];
        if (atom >= miner->used)
            continue;
        g.edges[g.edge_count++] = (edge){r.subject, r.object, atom};
        g.edges[g.edge_count++] = (edge){r.object, r.subject, miner->used + atom};
    }
    qsort(g.edges, (size_t)g.edge_count, sizeof(edge), edge_order);
    for (const edge *e = g.edges; e < g.edges + g.edge_count; e++)
        g.firsts[e->from * n + e->to + 1]++;
    for (int pair = 0; pair < n * n; pair++)
        g.firsts[pair + 1] += g.firsts[pair];
    miner->paths += n * n;
    for (const edge *e = g.edges; e < g.edges + g.edge_count; e++)
        miner->paths += (degree(&g, e->from) + n) * degree(&g, e->to);
    NS_GROW(miner->graphs, miner->graph_count);
    miner->graphs[miner->graph_count++] = g;
    return miner->paths < MAX_PATHS;
}

static void count_body(ns_miner *m, int32_t *counts, int32_t body)
{
    if (m->stamps[body] == m->clock)
        return;
    m->stamps[body] = m->clock;
    if (counts[body]++ == 0)
        m->touched[m->touched_count++] = body;
}

/* The paths from x to o with so many hops left, which avoid s. */
static void count_chains(ns_miner *m, int32_t *counts, const graph *g, int s, int x, int o,
                         int hops, int32_t body)
{
    const edge *end = hops == 1 ? begin(g, x, o + 1) : begin(g, x + 1, 0);
    for (const edge *e = begin(g, x, hops == 1 ? o : 0); e < end; e++) {
        if (hops == 1)
            count_body(m, counts, body * m->base + e->atom);
        else if (e->to != s)
            count_chains(m, counts, g, s, e->to, o, hops - 1, body * m->base + e->atom);
    }
}

static void count_bodies(ns_miner *m, int32_t *counts, const graph *g, ns_rule_shape shape, int s,
                         int o)
{
    m->clock++;
    if (shape != NS_PAIR_RULE) {
        count_chains(m, counts, g, s, s, o, ns_rule_atoms(shape), 0);
        return;
    }
    for (const edge *first = begin(g, s, o); first < begin(g, s, o + 1); first++) {
        count_body(m, counts, first->atom * m->base + 2 * m->used);
        for (const edge *second = first + 1; second < begin(g, s, o + 1); second++)
            count_body(m, counts, first->atom * m->base + second->atom);
    }
}

static const int32_t *groundings(ns_miner *m, ns_rule_shape shape)
{
    if (m->groundings[shape])
        return m->groundings[shape];
    m->groundings[shape] = NS_NEW(int32_t, body_count(m, shape));
    for (const graph *g = m->graphs; g < m->graphs + m->graph_count; g++) {
        for (int pair = 0; pair < g->n * g->n; pair++) {
            if (pair % (g->n + 1) != 0)
                count_bodies(m, m->groundings[shape], g, shape, pair / g->n, pair % g->n);
        }
    }
    m->touched_count = 0;
    return m->groundings[shape];
}

/* False if the rule may not have this body. */
static bool set_body(const ns_miner *m, ns_rule *rule, int32_t body)
{
    bool allowed = true;
    for (int slot = ns_rule_atoms(rule->shape) - 1; slot >= 0; slot--, body /= m->base) {
        int digit = body % m->base, side = digit / m->used;
        rule->atoms[slot] =
            side * m->predicates + (side < 2 ? m->predicate_at[digit % m->used] : 0);
        allowed &= ns_atom_allowed(rule, m->predicates, slot, rule->atoms[slot]);
    }
    for (int slot = 0; slot < ns_rule_guards(rule->shape); slot++)
        rule->guards[slot] = m->classes;
    return allowed;
}

static int by_falling_score(const void *a, const void *b, void *counts)
{
    const int32_t *hits = ((const int32_t **)counts)[0], *all = ((const int32_t **)counts)[1];
    int32_t first = *(const int32_t *)a, second = *(const int32_t *)b;
    int64_t gap = (int64_t)hits[second] * (all[first] + SMOOTHING) -
                  (int64_t)hits[first] * (all[second] + SMOOTHING);
    return gap != 0 ? (gap > 0) - (gap < 0) : first - second;
}

int ns_miner_best(ns_miner *miner, int head, ns_rule_shape shape, int limit, ns_rule *best)
{
    const int32_t *counts[] = {miner->hits, groundings(miner, shape)};
    for (const graph *g = miner->graphs; g < miner->graphs + miner->graph_count; g++) {
        for (const ns_relation *fact = g->facts; fact < g->facts + g->fact_count; fact++) {
            if (fact->predicate == head)
                count_bodies(miner, miner->hits, g, shape, fact->subject, fact->object);
        }
    }
    int32_t *bodies = miner->touched;
    int64_t frequent = 0;
    for (int64_t i = 0; i < miner->touched_count; i++) {
        if (miner->hits[bodies[i]] >= MIN_HITS)
            bodies[frequent++] = bodies[i];
        else
            miner->hits[bodies[i]] = 0;
    }
    miner->touched_count = 0;
    qsort_r(bodies, (size_t)frequent, sizeof *bodies, by_falling_score, (void *)counts);
    int found = 0;
    for (int64_t i = 0; i < frequent; i++) {
        ns_rule rule = {.head = head, .shape = (int32_t)shape};
        if (found < limit && set_body(miner, &rule, bodies[i]))
            best[found++] = rule;
        miner->hits[bodies[i]] = 0;
    }
    return found;
}
