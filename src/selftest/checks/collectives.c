/* Every collective, against its closed form. Rank r brings (r + 1) · pattern, so the sum over n
 * ranks is n (n + 1) / 2 · pattern. */
#include "selftest/checks/check.h"

#define BLOCKS 4
#define SHARE 1031

static const char *const type_names[] = {
    [NS_F32] = "f32", [NS_F64] = "f64", [NS_I32] = "i32", [NS_I64] = "i64"};

/* Elements first..first+count−1 of factor · pattern, in host memory. The pattern is whole numbers
 * from 1 to 7, which float32 sums exactly on up to 2,000 ranks; the 64-bit types also use bits that
 * the 32-bit ones lack. */
static void *pattern(ns_parity_check *t, ns_dtype type, int64_t first, int64_t count,
                     int64_t factor)
{
    void *host = ns_parity_zeros(t, (size_t)count * ns_dtype_size(type));
    for (int64_t at = 0; at < count; at++) {
        int64_t value = factor * (1 + ns_random_bits(t->random.key, (uint32_t)(first + at)) % 7);
        if (type == NS_F32)
            ((float *)host)[at] = (float)value;
        else if (type == NS_F64)
            ((double *)host)[at] = (double)value * (1 + 0x1p-26);
        else if (type == NS_I32)
            ((int32_t *)host)[at] = (int32_t)-value;
        else
            ((int64_t *)host)[at] = value * 0x1ffffffffLL;
    }
    return host;
}

static void *own_part(ns_parity_check *t, ns_dtype type, int64_t first, int64_t count)
{
    size_t bytes = (size_t)count * ns_dtype_size(type);
    void *device = ns_parity_blank(t, bytes);
    t->backend->upload(t->backend, device,
                       pattern(t, type, first, count, t->context->device->rank + 1), bytes);
    return device;
}

static void expect_sum(ns_parity_check *t, const void *device, ns_dtype type, int64_t first,
                       int64_t count, int times)
{
    int64_t ranks = t->context->device->size;
    ns_parity_expect(t, device, pattern(t, type, first, count, times * ranks * (ranks + 1) / 2),
                     (size_t)count * ns_dtype_size(type));
}

static void check_all_reduce(ns_parity_check *t)
{
    static const int counts[] = {1, SHARE, 100003};
    ns_comm *comm = t->context->device;
    for (ns_dtype type = NS_F32; type <= NS_I64; type++) {
        for (int i = 0; i < NS_COUNT(counts); i++) {
            ns_parity_variant(t, "%d of %s", counts[i], type_names[type]);
            void *data = own_part(t, type, 0, counts[i]);
            comm->all_reduce(comm, data, counts[i], type);
            expect_sum(t, data, type, 0, counts[i], 1);
        }
    }
}

/* As in a backward pass: a kernel finishes each block just before its sum starts, and another reads
 * them all just after the join. The second round reuses whatever the first left behind. */
static void check_start_all_reduce(ns_parity_check *t)
{
    const int count = 20011, total = BLOCKS * count;
    ns_comm *comm = t->context->device;
    for (int round = 0; round < 2; round++) {
        ns_parity_variant(t, "round %d", round);
        float *data = own_part(t, NS_F32, 0, total), *addend = own_part(t, NS_F32, 0, total);
        float *seen = ns_device_filled(&t->device_memory, 0, total * sizeof(float));
        for (int first = total - count; first >= 0; first -= count) {
            NS_LAUNCH(t->backend, add, 1, count, .x = addend + first, .y = data + first);
            comm->start_all_reduce(comm, data + first, count, NS_F32);
        }
        comm->join(comm);
        NS_LAUNCH(t->backend, add, 1, total, .x = data, .y = seen);
        expect_sum(t, seen, NS_F32, 0, total, 2);
    }
    comm->join(comm);
}

static void check_reduce_scatter(ns_parity_check *t)
{
    ns_comm *comm = t->context->device;
    int64_t first = (int64_t)comm->rank * SHARE;
    for (ns_dtype type = NS_F32; type <= NS_I64; type++) {
        ns_parity_variant(t, "%s", type_names[type]);
        char *data = own_part(t, type, 0, (int64_t)comm->size * SHARE);
        comm->reduce_scatter(comm, data, SHARE, type);
        expect_sum(t, data + first * ns_dtype_size(type), type, first, SHARE, 1);
    }
}

/* The bytes that a rank sends, in host memory. */
static uint8_t *message_of(ns_parity_check *t, int rank, size_t bytes)
{
    uint8_t *host = ns_parity_zeros(t, bytes);
    uint64_t key = ns_subkey(t->random.key, (uint64_t)rank);
    for (size_t at = 0; at < bytes; at++)
        host[at] = (uint8_t)ns_random_bits(key, (uint32_t)at);
    return host;
}

static const size_t message_sizes[] = {3, 70001};

static void check_all_gather(ns_parity_check *t)
{
    ns_comm *comm = t->context->device;
    for (int i = 0; i < NS_COUNT(message_sizes); i++) {
        size_t bytes = message_sizes[i];
        uint8_t *data = ns_parity_blank(t, comm->size * bytes);
        t->backend->upload(t->backend, data + comm->rank * bytes, message_of(t, comm->rank, bytes),
                           bytes);
        comm->all_gather(comm, data, bytes);
        for (int rank = 0; rank < comm->size; rank++) {
            ns_parity_variant(t, "%zu bytes from rank %d", bytes, rank);
            ns_parity_expect(t, data + rank * bytes, message_of(t, rank, bytes), bytes);
        }
    }
}

static void check_broadcast(ns_parity_check *t)
{
    ns_comm *comm = t->context->device;
    int root = comm->size - 1;
    for (int i = 0; i < NS_COUNT(message_sizes); i++) {
        size_t bytes = message_sizes[i];
        ns_parity_variant(t, "%zu bytes from rank %d", bytes, root);
        uint8_t *data = ns_parity_blank(t, bytes);
        t->backend->upload(t->backend, data, message_of(t, comm->rank, bytes), bytes);
        comm->broadcast(comm, data, bytes, root);
        ns_parity_expect(t, data, message_of(t, root, bytes), bytes);
    }
}

#define ON_HOST(f)                                                                   \
    {                                                                                \
        .name = "host_" #f, .run = check_##f, .tolerance = NS_EXACT, .on_host = true \
    }
#define ON_DEVICE(f)                                                  \
    {                                                                 \
        .name = "device_" #f, .run = check_##f, .tolerance = NS_EXACT \
    }

const ns_check ns_collective_checks[] = {
    ON_HOST(all_reduce),
    ON_HOST(start_all_reduce),
    ON_HOST(all_gather),
    ON_HOST(reduce_scatter),
    ON_HOST(broadcast),
    ON_DEVICE(all_reduce),
    ON_DEVICE(start_all_reduce),
    ON_DEVICE(all_gather),
    ON_DEVICE(reduce_scatter),
    ON_DEVICE(broadcast),
    {0},
};
