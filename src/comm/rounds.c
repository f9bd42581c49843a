#include "comm/rounds.h"

#include "core/memory.h"

#define LONG_BROADCAST 65536 /* bytes */

/* Some ranks, and the part of the buffer that they share out. Member i is the rank
 * first + stride · ((i + shift) mod size). */
typedef struct {
    int own, size;
    int first, stride, shift;
    int64_t begin, count;
    size_t element_bytes;
} group;

static group whole(ns_placement place, int64_t count, size_t element_bytes)
{
    return (group){place.rank, place.size, .stride = 1, .count = count,
                   .element_bytes = element_bytes};
}

static int member(const group *g, int index)
{
    return g->first + g->stride * ((index + g->shift) % g->size);
}

static ns_byte_range blocks_between(const group *g, int first, int end)
{
    int64_t begin = ns_share_begin(g->count, first, g->size);
    return (ns_byte_range){(size_t)(g->begin + begin) * g->element_bytes,
                           (size_t)(ns_share_begin(g->count, end, g->size) - begin) *
                               g->element_bytes};
}

static void take_blocks(const group *g, int first, int count, ns_byte_range ranges[2])
{
    first %= g->size;
    ranges[0] = blocks_between(g, first, NS_MIN(first + count, g->size));
    ranges[1] = blocks_between(g, 0, NS_MAX(first + count - g->size, 0));
}

/* A member holds partial sums of `held` blocks from its own on, and passes the far half on. */
static void add_reduce_scatter(ns_rounds *rounds, const group *g)
{
    for (int held = g->size, kept; held > 1; held = kept) {
        kept = (held + 1) / 2;
        ns_round *round = &rounds->list[rounds->count++];
        *round =
            (ns_round){member(g, g->own + kept), member(g, g->own + g->size - kept), .adds = true};
        take_blocks(g, g->own + kept, held - kept, round->sent);
        take_blocks(g, g->own, held - kept, round->received);
    }
}

static void add_all_gather(ns_rounds *rounds, const group *g)
{
    ns_rounds forward;
    forward.count = 0;
    add_reduce_scatter(&forward, g);
    while (forward.count > 0) {
        const ns_round *r = &forward.list[--forward.count];
        rounds->list[rounds->count++] = (ns_round){r->from,
                                                   r->to,
                                                   {r->received[0], r->received[1]},
                                                   {r->sent[0], r->sent[1]},
                                                   .adds = false};
    }
}

void ns_plan_reduce_scatter(ns_rounds *rounds, ns_placement place, int64_t count,
                            size_t element_bytes)
{
    group all = whole(place, count, element_bytes);
    rounds->count = 0;
    add_reduce_scatter(rounds, &all);
}

void ns_plan_all_gather(ns_rounds *rounds, ns_placement place, int64_t count, size_t element_bytes)
{
    group all = whole(place, count, element_bytes);
    rounds->count = 0;
    add_all_gather(rounds, &all);
}

void ns_plan_all_reduce(ns_rounds *rounds, ns_placement place, int64_t count, size_t element_bytes)
{
    int local = place.rank % place.per_host;
    group host = whole((ns_placement){local, place.per_host, 1}, count, element_bytes);
    host.first = place.rank - local;
    group across = {place.rank / place.per_host,
                    place.size / place.per_host,
                    .first = local,
                    .stride = place.per_host,
                    .begin = ns_share_begin(count, local, place.per_host),
                    .element_bytes = element_bytes};
    across.count = ns_share_begin(count, local + 1, place.per_host) - across.begin;
    rounds->count = 0;
    add_reduce_scatter(rounds, &host);
    add_reduce_scatter(rounds, &across);
    add_all_gather(rounds, &across);
    add_all_gather(rounds, &host);
}

void ns_plan_broadcast(ns_rounds *rounds, ns_placement place, size_t bytes, int root)
{
    group g = whole(place, (int64_t)bytes, 1);
    g.own = (place.rank + place.size - root) % place.size;
    g.shift = root;
    bool scatters = bytes >= LONG_BROADCAST && place.size > 2;
    rounds->count = 0;
    for (int low = 0, high = g.size; high - low > 1;) {
        int middle = (low + high + 1) / 2;
        ns_byte_range part =
            scatters ? blocks_between(&g, middle, high) : (ns_byte_range){0, bytes};
        if (g.own == low)
            rounds->list[rounds->count++] = (ns_round){.to = member(&g, middle), .sent = {part}};
        if (g.own == middle)
            rounds->list[rounds->count++] = (ns_round){.from = member(&g, low), .received = {part}};
        *(g.own < middle ? &high : &low) = middle;
    }
    if (scatters)
        add_all_gather(rounds, &g);
}
