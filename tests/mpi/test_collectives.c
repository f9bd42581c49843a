/* Run on several ranks. Tests here must not assert fatally, or the others would wait. */
#include "cluster/clusters.h"
#include "tests/support/test.h"

#define RANK (test_context.host->rank)
#define SIZE (test_context.host->size)

TEST(device_collectives_move_the_right_blocks)
{
    enum { COUNT = 5 };
    ns_comm *comm = test_context.device;
    int total = SIZE * COUNT, ranks_sum = SIZE * (SIZE - 1) / 2;
    float *own = HOST(float, total), *summed = HOST(float, total), *gathered = HOST(float, total);
    for (int i = 0; i < total; i++) {
        int owner = i / COUNT;
        own[i] = (float)(100 * RANK + i);
        summed[i] = (float)(100 * ranks_sum + SIZE * i);
        gathered[i] = (float)(100 * owner + i);
    }
    float *data = DEVICE(own, total);
    comm->all_reduce(comm, data, total, NS_F32);
    ASSERT_NEAR(FETCH(float, data, total), summed, total, 0);

    data = DEVICE(own, total);
    comm->all_gather(comm, data, COUNT * sizeof(float));
    ASSERT_NEAR(FETCH(float, data, total), gathered, total, 0);

    data = DEVICE(own, total);
    int first = RANK * COUNT;
    comm->reduce_scatter(comm, data, COUNT, NS_F32);
    ASSERT_NEAR(FETCH(float, data + first, COUNT), summed + first, COUNT, 0);

    data = DEVICE(own, total);
    comm->broadcast(comm, data, total * sizeof(float), SIZE - 1);
    CU_ASSERT_EQUAL(FETCH(float, data, total)[total - 1], gathered[total - 1]);
}

TEST(all_reduce_takes_every_type)
{
    ns_comm *host = test_context.host;
    int32_t small = -3;
    int64_t large = 1LL << 40;
    double fine = 1 + 0x1p-40;
    host->all_reduce(host, &small, 1, NS_I32);
    host->all_reduce(host, &large, 1, NS_I64);
    host->all_reduce(host, &fine, 1, NS_F64);
    CU_ASSERT(small == -3 * SIZE && large == (int64_t)SIZE << 40 && fine == SIZE * (1 + 0x1p-40));
    CU_ASSERT(host->local_size == SIZE && host->local_rank == RANK);
}

TEST(shares_are_gathered_even_if_some_ranks_have_none)
{
    for (int rows = 0; rows <= 7; rows++) {
        int32_t table[7] = {0};
        ns_share share = ns_comm_share(test_context.host, rows);
        for (int64_t row = share.begin; row < share.begin + share.count; row++)
            table[row] = (int32_t)row + 1;
        ns_comm_gather_shares(test_context.host, table, rows, sizeof *table);
        for (int row = 0; row < 7; row++)
            CU_ASSERT_EQUAL(table[row], row < rows ? row + 1 : 0);
    }
}

TEST(one_ranks_error_reaches_all)
{
    ns_error err = {""};
    CU_ASSERT_EQUAL(ns_comm_agree(test_context.host, NS_OK, &err), NS_OK);
    ns_status status = RANK == SIZE - 1 ? ns_fail(&err, NS_BAD_INPUT, "only here") : NS_OK;
    ASSERT_REFUSED(ns_comm_agree(test_context.host, status, &err), "only here");
}

TEST(clusters_are_the_same_bits_as_on_one_rank)
{
    enum { POINTS = 301, DIMS = 6, CLUSTERS = 3, SIZE_OF_RESULT = (POINTS + 1) * CLUSTERS };
    float *x = test_normals((int64_t)POINTS * DIMS);
    ns_context contexts[] = {
        test_context, {.backend = BACKEND, .host = ns_comm_solo(), .device = ns_comm_solo()}};
    for (int sample = 200; sample <= 300;
         sample += 100) { /* the second leaves one point to place */
        ns_cluster_settings settings = {CLUSTERS, 2, 10, 5, 30, sample, .key = 3};
        float results[2][SIZE_OF_RESULT];
        for (int i = 0; i < 2; i++)
            ns_find_clusters(&contexts[i], ns_all_columns(ns_vectors(POINTS, DIMS, x)), &settings,
                             results[i] + CLUSTERS, results[i], NULL);
        ASSERT_NEAR(results[0], results[1], SIZE_OF_RESULT, 0);
    }
}
