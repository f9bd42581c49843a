#include "data/hold_out.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"

/* Dividing a pool costs training more examples than it holds out: at most so many times a split's
 * share, and no more than this part of all unless the share itself is. */
static const double max_times[] = {[NS_VALIDATION] = 2, [NS_TEST] = 1.5};
static const double max_part[] = {[NS_VALIDATION] = 0.2, [NS_TEST] = 0.3};
/* A split with so many examples takes no more from training than its own share. */
#define ENOUGH_EXAMPLES 1000

typedef struct {
    const ns_pool *pool;
    uint8_t *split;
    int32_t *root;            /* [examples] union-find; a group goes by the draw of its root */
    bool *in_large;           /* [examples] its group is divided by image */
    int32_t large;            /* how many are */
    int32_t *users, *user_at; /* image p is shown by users[user_at[p]..user_at[p + 1]) */
    int32_t *in_training;     /* [images] its users that training still has */
    uint8_t *owner;           /* [images] */
} splitter;

static int32_t find_root(int32_t *root, int32_t example)
{
    while (root[example] != example)
        example = root[example] = root[root[example]];
    return example;
}

/* By a hash of the draw, so that a group's draw is as uniform as an example's. */
static void join(splitter *s, int32_t a, int32_t b)
{
    a = find_root(s->root, a);
    b = find_root(s->root, b);
    bool a_is_root = ns_mix64((uint64_t)(s->pool->draws[a] * 0x1p53)) <
                     ns_mix64((uint64_t)(s->pool->draws[b] * 0x1p53));
    s->root[a_is_root ? b : a] = a_is_root ? a : b;
}

static void list_users(splitter *s)
{
    const ns_pool *p = s->pool;
    for (int32_t e = 0; e < p->examples; e++) {
        for (int32_t at = p->begin[e]; !p->skipped[e] && at < p->begin[e + 1]; at++)
            s->in_training[p->shown[at]]++;
    }
    for (int32_t image = 0, end = 0; image <= p->images; image++)
        s->user_at[image] = end += image < p->images ? s->in_training[image] : 0;
    for (int32_t e = 0; e < p->examples; e++) {
        for (int32_t at = p->begin[e]; !p->skipped[e] && at < p->begin[e + 1]; at++)
            s->users[--s->user_at[p->shown[at]]] = e;
    }
}

static void form_groups(splitter *s)
{
    const ns_pool *p = s->pool;
    for (int32_t e = 0; e < p->examples; e++)
        s->root[e] = e;
    for (int32_t image = 0; image < p->images; image++) {
        for (int32_t at = s->user_at[image] + 1; at < s->user_at[image + 1]; at++)
            join(s, s->users[at - 1], s->users[at]);
    }
    int32_t *sizes = NS_NEW(int32_t, p->examples);
    for (int32_t e = 0; e < p->examples; e++)
        sizes[s->root[e] = find_root(s->root, e)]++;
    int32_t most = NS_MAX(p->examples / 20, NS_MIN(NS_MAX(p->examples / 5, 1), 10));
    for (int32_t e = 0; e < p->examples; e++)
        s->large += s->in_large[e] = sizes[s->root[e]] > most;
    free(sizes);
}

/* From where that split lies on [0, 1): test at 0, validation at 1, and training between. */
static double distance_to(ns_split_id id, double draw)
{
    return id == NS_TEST ? draw : id == NS_VALIDATION ? 1 - draw : fabs(draw - 0.5);
}

static int32_t count_in(const splitter *s, ns_split_id id)
{
    int32_t count = 0;
    for (int32_t e = 0; e < s->pool->examples; e++)
        count += s->split[e] == id && !s->pool->skipped[e];
    return count;
}

static void assign_small_groups(splitter *s, ns_split_id id)
{
    for (int32_t e = 0; e < s->pool->examples; e++) {
        if (!s->in_large[e] && s->split[e] == NS_TRAIN &&
            distance_to(id, s->pool->draws[s->root[e]]) < s->pool->shares[id])
            s->split[e] = (uint8_t)id;
    }
}

/* Gives the split the small group of `from` that came closest, unless that is all it has. */
static void take_closest(splitter *s, ns_split_id id, ns_split_id from)
{
    const ns_pool *p = s->pool;
    int32_t closest = NS_UNKNOWN, others = 0;
    for (int32_t e = 0; e < p->examples; e++) {
        if (s->split[e] == from && !p->skipped[e] && !s->in_large[e] && s->root[e] == e &&
            (closest == NS_UNKNOWN ||
             distance_to(id, p->draws[e]) < distance_to(id, p->draws[closest])))
            closest = e;
    }
    for (int32_t e = 0; e < p->examples; e++)
        others += s->split[e] == from && !p->skipped[e] && s->root[e] != closest;
    for (int32_t e = 0; others > 0 && e < p->examples; e++)
        s->split[e] = s->root[e] == closest ? (uint8_t)id : s->split[e];
}

/* At least as many as training would lose if the split took the example's images; INT64_MAX if it
 * cannot. */
static int64_t cost_of(const splitter *s, ns_split_id id, int32_t example)
{
    const ns_pool *p = s->pool;
    bool own = s->split[example] == NS_TRAIN;
    int64_t cost = own;
    for (int32_t at = p->begin[example]; at < p->begin[example + 1]; at++) {
        int32_t image = p->shown[at];
        if (p->pinned[image] || (s->owner[image] != NS_TRAIN && s->owner[image] != id))
            return INT64_MAX;
        cost += s->owner[image] == id ? 0 : s->in_training[image] - own;
    }
    return cost;
}

typedef struct {
    int64_t taken; /* from training */
    int64_t whole; /* of those, with all their images in the split */
} progress;

static void take_image(splitter *s, ns_split_id id, int32_t image, progress *t)
{
    const ns_pool *p = s->pool;
    s->owner[image] = (uint8_t)id;
    for (int32_t user = s->user_at[image]; user < s->user_at[image + 1]; user++) {
        int32_t e = s->users[user], at = p->begin[e];
        if (s->split[e] == NS_TRAIN) {
            t->taken++;
            for (int32_t other = at; other < p->begin[e + 1]; other++)
                s->in_training[p->shown[other]]--;
        }
        while (at < p->begin[e + 1] && s->owner[p->shown[at]] == id)
            at++;
        s->split[e] = at == p->begin[e + 1] ? (uint8_t)id : NS_BETWEEN_SPLITS;
        t->whole += s->split[e] == id;
    }
}

static void take_example(splitter *s, ns_split_id id, int32_t example, progress *t)
{
    for (int32_t at = s->pool->begin[example]; at < s->pool->begin[example + 1]; at++) {
        if (s->owner[s->pool->shown[at]] != id)
            take_image(s, id, s->pool->shown[at], t);
    }
}

typedef struct {
    double distance;
    int32_t example;
} candidate;

static int by_distance(const void *a, const void *b)
{
    const candidate *first = a, *second = b;
    return first->distance != second->distance
               ? (first->distance > second->distance) - (first->distance < second->distance)
               : first->example - second->example;
}

/* Takes whole examples in the order of their draws, with every other that their images complete.
 * With `needs_one`, it takes the cheapest if none is within the budget. */
static void divide_images(splitter *s, ns_split_id id, bool needs_one)
{
    const ns_pool *p = s->pool;
    candidate *order = NS_NEW(candidate, s->large);
    for (int32_t e = 0, at = 0; e < p->examples; e++) {
        if (s->in_large[e])
            order[at++] = (candidate){distance_to(id, p->draws[e]), e};
    }
    qsort(order, (size_t)s->large, sizeof *order, by_distance);
    double share = p->shares[id], wanted = share * s->large;
    double budget = fmax(share, fmin(max_times[id] * share, max_part[id])) * s->large;
    progress t = {0};
    int64_t least = INT64_MAX;
    int32_t cheapest = NS_UNKNOWN;
    for (const candidate *next = order; next < order + s->large; next++) {
        if ((double)(t.whole >= ENOUGH_EXAMPLES ? t.taken : t.whole) >= wanted)
            break;
        int64_t cost = cost_of(s, id, next->example);
        if ((double)cost <= budget - (double)t.taken)
            take_example(s, id, next->example, &t);
        cheapest = cost < least ? next->example : cheapest;
        least = NS_MIN(least, cost);
    }
    if (needs_one && t.whole == 0 && cheapest != NS_UNKNOWN)
        take_example(s, id, cheapest, &t);
    free(order);
}

static void fill_if_empty(splitter *s, ns_split_id id)
{
    for (ns_split_id from = NS_TRAIN; from <= NS_TEST && count_in(s, id) == 0; from++) {
        if (from != id)
            take_closest(s, id, from);
    }
}

int32_t ns_hold_out(const ns_pool *pool, uint8_t *split)
{
    splitter s = {pool,
                  memset(split, NS_TRAIN, (size_t)pool->examples),
                  .root = NS_NEW(int32_t, pool->examples),
                  .in_large = NS_NEW(bool, pool->examples),
                  .users = NS_NEW(int32_t, pool->begin[pool->examples]),
                  .user_at = NS_NEW(int32_t, pool->images + 1),
                  .in_training = NS_NEW(int32_t, pool->images),
                  .owner = NS_NEW(uint8_t, pool->images)};
    list_users(&s);
    form_groups(&s);
    for (ns_split_id id = NS_VALIDATION; id <= NS_TEST; id++) {
        if (pool->shares[id] == 0)
            continue;
        assign_small_groups(&s, id);
        divide_images(&s, id, count_in(&s, id) == 0);
        fill_if_empty(&s, id);
    }
    fill_if_empty(&s, NS_TRAIN);
    int32_t divided = 0;
    for (int32_t image = 0; image < pool->images; image++)
        divided += s.user_at[image] < s.user_at[image + 1] && s.in_large[s.users[s.user_at[image]]];
    free(s.root);
    free(s.in_large);
    free(s.users);
    free(s.user_at);
    free(s.in_training);
    free(s.owner);
    return divided;
}
