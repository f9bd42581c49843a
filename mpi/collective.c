#include "mpi/collective.h"

#include "core/memory.h"

#define MAX_MESSAGE ((size_t)1 << 30) /* MPI's counts are ints */

void ns_mpi_check(int code, const char *what)
{
    if (code == MPI_SUCCESS)
        return;
    char cause[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, cause, &length);
    ns_fatal("%s failed: %s", what, cause);
}

static size_t bytes_of(const ns_byte_range ranges[2])
{
    return ranges[0].bytes + ranges[1].bytes;
}

static void post(ns_collective *c, bool sends, int peer, char *data, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += MAX_MESSAGE) {
        int size = (int)NS_MIN(bytes - done, MAX_MESSAGE);
        MPI_Request *request = &c->requests[c->request_count++];
        ns_mpi_check(sends
                         ? MPI_Isend(data + done, size, MPI_BYTE, peer, c->tag, c->ranks, request)
                         : MPI_Irecv(data + done, size, MPI_BYTE, peer, c->tag, c->ranks, request),
                     "a message between ranks");
    }
}

static void post_round(ns_collective *c)
{
    const ns_round *round = &c->rounds.list[c->round];
    char *addends = c->addends;
    c->request_count = 0;
    for (const ns_byte_range *range = round->received; range < round->received + 2; range++) {
        post(c, false, round->from, round->adds ? addends : c->data + range->offset, range->bytes);
        if (round->adds)
            addends += range->bytes;
    }
    for (const ns_byte_range *range = round->sent; range < round->sent + 2; range++)
        post(c, true, round->to, c->data + range->offset, range->bytes);
}

#define DEFINE_ADD(name, type)                                                  \
    static void name(void *restrict sums, const void *restrict x, size_t bytes) \
    {                                                                           \
        for (size_t i = 0; i < bytes / sizeof(type); i++)                       \
            ((type *)sums)[i] += ((const type *)x)[i];                          \
    }
DEFINE_ADD(add_floats, float)
DEFINE_ADD(add_doubles, double)
DEFINE_ADD(add_words, uint32_t) /* unsigned, so that they may wrap */
DEFINE_ADD(add_long_words, uint64_t)

static void finish_round(ns_collective *c)
{
    static void (*const adders[])(void *, const void *, size_t) = {[NS_F32] = add_floats,
                                                                   [NS_F64] = add_doubles,
                                                                   [NS_I32] = add_words,
                                                                   [NS_I64] = add_long_words};
    const ns_round *round = &c->rounds.list[c->round++];
    const char *addends = c->addends;
    for (const ns_byte_range *range = round->received; round->adds && range < round->received + 2;
         range++) {
        adders[c->type](c->data + range->offset, addends, range->bytes);
        addends += range->bytes;
    }
}

int64_t ns_collective_start(ns_collective *c, void *data, ns_dtype type)
{
    size_t sent = 0, longest = 0, addends = 1;
    for (const ns_round *round = c->rounds.list; round < c->rounds.list + c->rounds.count;
         round++) {
        sent += bytes_of(round->sent);
        longest = NS_MAX(longest, bytes_of(round->sent) + bytes_of(round->received));
        addends = NS_MAX(addends, round->adds ? bytes_of(round->received) : 0);
    }
    if (addends > c->addend_bytes)
        c->addends = ns_resize(c->addends, 1, c->addend_bytes = addends);
    c->requests = ns_resize(c->requests, (int64_t)(4 + longest / MAX_MESSAGE), sizeof(MPI_Request));
    c->data = data;
    c->type = type;
    c->round = 0;
    if (c->rounds.count > 0)
        post_round(c);
    return (int64_t)sent;
}

bool ns_collective_advance(ns_collective *c)
{
    while (c->round < c->rounds.count) {
        int done;
        ns_mpi_check(MPI_Testall(c->request_count, c->requests, &done, MPI_STATUSES_IGNORE),
                     "a message between ranks");
        if (!done)
            return false;
        finish_round(c);
        if (c->round < c->rounds.count)
            post_round(c);
    }
    return true;
}

void ns_collective_free(ns_collective *collective)
{
    free(collective->requests);
    free(collective->addends);
}
