/* Plays all ranks' rounds against each other, with no MPI. */
#include "comm/rounds.h"
#include "tests/support/test.h"

enum { MOST = 70 };

typedef struct {
    int size, per_host;
    int64_t count;
    ns_rounds rounds[MOST];
    int32_t *data[MOST];
    size_t sent[MOST], sent_off_host[MOST];
} world;

static world *world_of(int size, int per_host, int64_t count)
{
    world *w = NS_NEW(world, 1);
    w->size = size;
    w->per_host = per_host;
    w->count = count;
    for (int rank = 0; rank < size; rank++) {
        w->data[rank] = NS_NEW(int32_t, count + 1);
        for (int64_t i = 0; i < count; i++)
            w->data[rank][i] = (int32_t)(1000 * i + rank + 1);
    }
    return w;
}

static void world_free(world *w)
{
    for (int rank = 0; rank < w->size; rank++)
        free(w->data[rank]);
    free(w);
}

static bool is_empty(const ns_byte_range ranges[2])
{
    return ranges[0].bytes + ranges[1].bytes == 0;
}

/* Copies the sender's ranges if the receiver's round asks for exactly those. */
static bool deliver(world *w, int from, ns_round *sending, ns_round *receiving)
{
    if (is_empty(receiving->received) || receiving->from != from ||
        memcmp(sending->sent, receiving->received, sizeof sending->sent) != 0)
        return false;
    for (ns_byte_range *range = sending->sent; range < sending->sent + 2; range++) {
        char *to = (char *)w->data[sending->to] + range->offset;
        const char *source = (char *)w->data[from] + range->offset;
        for (size_t i = 0; receiving->adds && i < range->bytes / 4; i++)
            ((int32_t *)to)[i] += ((const int32_t *)source)[i];
        if (!receiving->adds)
            memcpy(to, source, range->bytes);
        w->sent[from] += range->bytes;
        w->sent_off_host[from] +=
            from / w->per_host != sending->to / w->per_host ? range->bytes : 0;
    }
    memset(sending->sent, 0, sizeof sending->sent);
    memset(receiving->received, 0, sizeof receiving->received);
    return true;
}

/* False after a deadlock. A send ends only when it is received, as MPI allows. */
static bool play(world *w)
{
    int at[MOST] = {0}, finished = 0;
    for (bool moved = true; moved;) {
        moved = false;
        for (int rank = finished = 0; rank < w->size; rank++) {
            if (at[rank] == w->rounds[rank].count) {
                finished++;
                continue;
            }
            ns_round *own = &w->rounds[rank].list[at[rank]];
            if (!is_empty(own->sent) && at[own->to] < w->rounds[own->to].count)
                moved |= deliver(w, rank, own, &w->rounds[own->to].list[at[own->to]]);
            bool done = is_empty(own->sent) && is_empty(own->received);
            at[rank] += done;
            moved |= done;
        }
    }
    return finished == w->size;
}

static void check_all_reduce(int size, int per_host, int64_t count)
{
    world *w = world_of(size, per_host, count);
    for (int rank = 0; rank < size; rank++)
        ns_plan_all_reduce(&w->rounds[rank], (ns_placement){rank, size, per_host}, count, 4);
    bool right = play(w);
    size_t off_host = 0, bytes = (size_t)count * 4, slack = 8 * (size_t)size;
    for (int rank = 0; rank < size; rank++) {
        for (int64_t i = 0; i < count; i++)
            right &= w->data[rank][i] == 1000 * i * size + size * (size + 1) / 2;
        right &= w->rounds[rank].count <= 2 * (int)ceil(log2(size)) + 2 &&
                 w->sent[rank] <= 2 * bytes * (size - 1) / size + slack;
        off_host += rank < per_host ? w->sent_off_host[rank] : 0;
    }
    CU_ASSERT(right && off_host <= 2 * bytes + slack);
    world_free(w);
}

TEST(an_all_reduce_sums_in_few_rounds_and_no_rank_or_host_sends_over_twice_the_buffer)
{
    for (int size = 1; size <= MOST; size++) {
        for (int per_host = 1; per_host <= size; per_host++) {
            for (int64_t count = 1; size % per_host == 0 && count < 2000; count = 31 * count + 2)
                check_all_reduce(size, per_host, count);
        }
    }
}

TEST(uneven_shares_are_gathered_and_scattered)
{
    for (int size = 1; size <= MOST; size++) {
        world *gathered = world_of(size, 1, 47), *summed = world_of(size, 1, 47);
        for (int rank = 0; rank < size; rank++) {
            ns_plan_all_gather(&gathered->rounds[rank], (ns_placement){rank, size, 1}, 47, 4);
            ns_plan_reduce_scatter(&summed->rounds[rank], (ns_placement){rank, size, 1}, 47, 4);
        }
        bool right = play(gathered) && play(summed);
        for (int owner = 0, i = 0; owner < size; owner++) {
            for (; i < ns_share_begin(47, owner + 1, size); i++) {
                right &= summed->data[owner][i] == 1000 * i * size + size * (size + 1) / 2;
                for (int rank = 0; rank < size; rank++)
                    right &= gathered->data[rank][i] == 1000 * i + owner + 1;
            }
        }
        CU_ASSERT(right);
        world_free(gathered);
        world_free(summed);
    }
}

TEST(a_broadcast_reaches_all_and_a_long_one_costs_its_root_under_twice_its_bytes)
{
    for (int size = 1; size <= MOST; size += 1 + size / 8) {
        for (int64_t count = 3; count < 30000; count *= 7001) {
            int root = size * 2 / 3;
            world *w = world_of(size, 1, count);
            for (int rank = 0; rank < size; rank++)
                ns_plan_broadcast(&w->rounds[rank], (ns_placement){rank, size, 1},
                                  (size_t)count * 4, root);
            bool right = play(w);
            for (int rank = 0; rank < size; rank++) {
                for (int64_t i = 0; i < count; i++)
                    right &= w->data[rank][i] == 1000 * i + root + 1;
            }
            CU_ASSERT(right && (count == 3 || w->sent[root] < 8 * (size_t)count));
            world_free(w);
        }
    }
}
