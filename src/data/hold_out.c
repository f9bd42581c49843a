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
    int32_t *leader;          /* [examples] the one whose lot its group goes by */
    bool *in_large;           /* [examples] its group is divided by image */
    int32_t large;            /* how many are */
    int32_t *users, *user_at; /* image p is shown by users[user_at[p]..user_at[p + 1]) */
    int32_t *in_training;     /* [images] its users that training still has */
    uint8_t *owner;           /* [images] */
} dealer;

static int32_t find_leader(int32_t *leader, int32_t example)
{
    while (leader[example] != example)
        example = leader[example] = leader[leader[example]];
    return example;
}

/* By a hash of the lot, so that a group's lot is as uniform as an example's. */
static void join(dealer *d, int32_t a, int32_t b)
{
    a = find_leader(d->leader, a);
    b = find_leader(d->leader, b);
    bool a_leads = ns_mix64((uint64_t)(d->pool->lots[a] * 0x1p53)) <
                   ns_mix64((uint64_t)(d->pool->lots[b] * 0x1p53));
    d->leader[a_leads ? b : a] = a_leads ? a : b;
}

static void list_users(dealer *d)
{
    const ns_pool *p = d->pool;
    for (int32_t e = 0; e < p->examples; e++) {
        for (int32_t at = p->begin[e]; !p->skipped[e] && at < p->begin[e + 1]; at++)
            d->in_training[p->shown[at]]++;
    }
    for (int32_t image = 0, end = 0; image <= p->images; image++)
        d->user_at[image] = end += image < p->images ? d->in_training[image] : 0;
    for (int32_t e = 0; e < p->examples; e++) {
        for (int32_t at = p->begin[e]; !p->skipped[e] && at < p->begin[e + 1]; at++)
            d->users[--d->user_at[p->shown[at]]] = e;
    }
}

static void form_groups(dealer *d)
{
    const ns_pool *p = d->pool;
    for (int32_t e = 0; e < p->examples; e++)
        d->leader[e] = e;
    for (int32_t image = 0; image < p->images; image++) {
        for (int32_t at = d->user_at[image] + 1; at < d->user_at[image + 1]; at++)
            join(d, d->users[at - 1], d->users[at]);
    }
    int32_t *sizes = NS_NEW(int32_t, p->examples);
    for (int32_t e = 0; e < p->examples; e++)
        sizes[d->leader[e] = find_leader(d->leader, e)]++;
    int32_t most = NS_MAX(p->examples / 20, NS_MIN(NS_MAX(p->examples / 5, 1), 10));
    for (int32_t e = 0; e < p->examples; e++)
        d->large += d->in_large[e] = sizes[d->leader[e]] > most;
    free(sizes);
}

static double lot_for(ns_split_id id, double lot)
{
    return id == NS_TEST ? lot : id == NS_VALIDATION ? 1 - lot : fabs(lot - 0.5);
}

static int32_t count_in(const dealer *d, ns_split_id id)
{
    int32_t count = 0;
    for (int32_t e = 0; e < d->pool->examples; e++)
        count += d->split[e] == id && !d->pool->skipped[e];
    return count;
}

static void draw_lots(dealer *d, ns_split_id id)
{
    for (int32_t e = 0; e < d->pool->examples; e++) {
        if (!d->in_large[e] && d->split[e] == NS_TRAIN &&
            lot_for(id, d->pool->lots[d->leader[e]]) < d->pool->shares[id])
            d->split[e] = (uint8_t)id;
    }
}

/* Gives the split the small group of `from` that came closest, unless that is all it has. */
static void take_closest(dealer *d, ns_split_id id, ns_split_id from)
{
    const ns_pool *p = d->pool;
    int32_t closest = NS_UNKNOWN, others = 0;
    for (int32_t e = 0; e < p->examples; e++) {
        if (d->split[e] == from && !p->skipped[e] && !d->in_large[e] && d->leader[e] == e &&
            (closest == NS_UNKNOWN || lot_for(id, p->lots[e]) < lot_for(id, p->lots[closest])))
            closest = e;
    }
    for (int32_t e = 0; e < p->examples; e++)
        others += d->split[e] == from && !p->skipped[e] && d->leader[e] != closest;
    for (int32_t e = 0; others > 0 && e < p->examples; e++)
        d->split[e] = d->leader[e] == closest ? (uint8_t)id : d->split[e];
}

/* At least as many as training would lose if the split took the example's images; INT64_MAX if it
 * cannot. */
static int64_t cost_of(const dealer *d, ns_split_id id, int32_t example)
{
    const ns_pool *p = d->pool;
    bool own = d->split[example] == NS_TRAIN;
    int64_t cost = own;
    for (int32_t at = p->begin[example]; at < p->begin[example + 1]; at++) {
        int32_t image = p->shown[at];
        if (p->pinned[image] || (d->owner[image] != NS_TRAIN && d->owner[image] != id))
            return INT64_MAX;
        cost += d->owner[image] == id ? 0 : d->in_training[image] - own;
    }
    return cost;
}

typedef struct {
    int64_t taken; /* from training */
    int64_t whole; /* of those, with all their images in the split */
} tally;

static void take_image(dealer *d, ns_split_id id, int32_t image, tally *t)
{
    const ns_pool *p = d->pool;
    d->owner[image] = (uint8_t)id;
    for (int32_t user = d->user_at[image]; user < d->user_at[image + 1]; user++) {
        int32_t e = d->users[user], at = p->begin[e];
        if (d->split[e] == NS_TRAIN) {
            t->taken++;
            for (int32_t other = at; other < p->begin[e + 1]; other++)
                d->in_training[p->shown[other]]--;
        }
        while (at < p->begin[e + 1] && d->owner[p->shown[at]] == id)
            at++;
        d->split[e] = at == p->begin[e + 1] ? (uint8_t)id : NS_BETWEEN_SPLITS;
        t->whole += d->split[e] == id;
    }
}

static void take_example(dealer *d, ns_split_id id, int32_t example, tally *t)
{
    for (int32_t at = d->pool->begin[example]; at < d->pool->begin[example + 1]; at++) {
        if (d->owner[d->pool->shown[at]] != id)
            take_image(d, id, d->pool->shown[at], t);
    }
}

typedef struct {
    double lot;
    int32_t example;
} ticket;

static int by_lot(const void *a, const void *b)
{
    const ticket *first = a, *second = b;
    return first->lot != second->lot ? (first->lot > second->lot) - (first->lot < second->lot)
                                     : first->example - second->example;
}

/* Takes whole examples in the order of their lots, with every other that their images complete.
 * With `needs_one`, it takes the cheapest if none is within the budget. */
static void divide_images(dealer *d, ns_split_id id, bool needs_one)
{
    const ns_pool *p = d->pool;
    ticket *order = NS_NEW(ticket, d->large);
    for (int32_t e = 0, at = 0; e < p->examples; e++) {
        if (d->in_large[e])
            order[at++] = (ticket){lot_for(id, p->lots[e]), e};
    }
    qsort(order, (size_t)d->large, sizeof *order, by_lot);
    double share = p->shares[id], wanted = share * d->large;
    double budget = fmax(share, fmin(max_times[id] * share, max_part[id])) * d->large;
    tally t = {0};
    int64_t least = INT64_MAX;
    int32_t cheapest = NS_UNKNOWN;
    for (const ticket *next = order; next < order + d->large; next++) {
        if ((double)(t.whole >= ENOUGH_EXAMPLES ? t.taken : t.whole) >= wanted)
            break;
        int64_t cost = cost_of(d, id, next->example);
        if ((double)cost <= budget - (double)t.taken)
            take_example(d, id, next->example, &t);
        cheapest = cost < least ? next->example : cheapest;
        least = NS_MIN(least, cost);
    }
    if (needs_one && t.whole == 0 && cheapest != NS_UNKNOWN)
        take_example(d, id, cheapest, &t);
    free(order);
}

static void fill_if_empty(dealer *d, ns_split_id id)
{
    for (ns_split_id from = NS_TRAIN; from <= NS_TEST && count_in(d, id) == 0; from++) {
        if (from != id)
            take_closest(d, id, from);
    }
}

int32_t ns_hold_out(const ns_pool *pool, uint8_t *split)
{
    dealer d = {pool,
                memset(split, NS_TRAIN, (size_t)pool->examples),
                .leader = NS_NEW(int32_t, pool->examples),
                .in_large = NS_NEW(bool, pool->examples),
                .users = NS_NEW(int32_t, pool->begin[pool->examples]),
                .user_at = NS_NEW(int32_t, pool->images + 1),
                .in_training = NS_NEW(int32_t, pool->images),
                .owner = NS_NEW(uint8_t, pool->images)};
    list_users(&d);
    form_groups(&d);
    for (ns_split_id id = NS_VALIDATION; id <= NS_TEST; id++) {
        if (pool->shares[id] == 0)
            continue;
        draw_lots(&d, id);
        divide_images(&d, id, count_in(&d, id) == 0);
        fill_if_empty(&d, id);
    }
    fill_if_empty(&d, NS_TRAIN);
    int32_t divided = 0;
    for (int32_t image = 0; image < pool->images; image++)
        divided += d.user_at[image] < d.user_at[image + 1] && d.in_large[d.users[d.user_at[image]]];
    free(d.leader);
    free(d.in_large);
    free(d.users);
    free(d.user_at);
    free(d.in_training);
    free(d.owner);
    return divided;
}
