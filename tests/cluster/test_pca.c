#include "cluster/kmeans.h"
#include "cluster/pca.h"
#include "tests/support/test.h"

enum { POINTS = 512, DIMS = 32, RANK = 5 };

static float walsh(int a, int b)
{
    return __builtin_parity((unsigned)(a & b)) ? -1.0f : 1.0f;
}

/* Walsh's functions are orthogonal, so both the axes and the variances are known exactly. */
TEST(principal_axes_are_the_planted_ones_in_order_and_end_at_the_rank)
{
    static const float spreads[RANK] = {9, 8, 3, 1, 0.1f};
    float *x = HOST(float, POINTS *DIMS), axes[8][DIMS];
    for (int at = 0; at < POINTS * DIMS; at++) {
        for (int k = 0; k < RANK; k++)
            x[at] += spreads[k] * walsh(at / DIMS, k + 1) * walsh(at % DIMS, 3 * k) / sqrtf(DIMS);
    }
    double variances[8];
    ns_principal_axes(BACKEND, x, POINTS, DIMS, 8, 1, axes[0], variances);
    for (int k = 0; k < RANK; k++) {
        float along = 0;
        for (int d = 0; d < DIMS; d++)
            along += axes[k][d] * walsh(d, 3 * k) / sqrtf(DIMS);
        CU_ASSERT_DOUBLE_EQUAL(fabsf(along), 1, 1e-4);
        CU_ASSERT_DOUBLE_EQUAL(sqrt(variances[k]) / spreads[k], 1, 1e-3);
    }
    CU_ASSERT(variances[RANK] < 1e-7 * variances[0]);
}

TEST(k_means_parts_distant_groups_and_takes_fewer_points_than_clusters)
{
    float *x = test_normals((int64_t)POINTS * DIMS);
    for (int64_t i = 0; i < POINTS; i++)
        x[i * DIMS + i % 3] += 200;
    int32_t cluster_of[POINTS], same = 0;
    ns_kmeans(x, POINTS, DIMS, 3, &test_random, cluster_of);
    for (int i = 0; i < POINTS; i++)
        same += cluster_of[i] == cluster_of[i % 3];
    CU_ASSERT_EQUAL(same, POINTS);
    CU_ASSERT_EQUAL(1 << cluster_of[0] | 1 << cluster_of[1] | 1 << cluster_of[2], 7);
    ns_kmeans(x, 2, DIMS, 3, &test_random, cluster_of);
    CU_ASSERT(cluster_of[0] != cluster_of[1]);
}
