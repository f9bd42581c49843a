#include "cluster/clusters.h"
#include "cluster/gmm.h"
#include "cluster/hungarian.h"
#include "cluster/neighbours.h"
#include "tests/support/test.h"

TEST(the_mixture_recovers_weights_and_a_full_covariance)
{
    enum { POINTS = 6000 };
    float *x = test_normals(2 * (int64_t)POINTS);
    for (int64_t i = 0; i < POINTS; i++) {
        if (i % 4 == 0)
            x[2 * i] += 30;
        else
            x[2 * i + 1] = 2 * x[2 * i] + 0.5f * x[2 * i + 1]; /* L = [1 0; 2 0.5] */
    }
    ns_gmm mixture = ns_gmm_fit(&test_context, x, POINTS, 2, 2, 3, 1);
    const ns_gaussian *large = &mixture.gaussians[mixture.gaussians[1].weight > 0.5];
    CU_ASSERT_DOUBLE_EQUAL(large->weight, 0.75, 1e-6);
    CU_ASSERT_DOUBLE_EQUAL(large->whiten[1][0], -4, 0.15);
    CU_ASSERT_DOUBLE_EQUAL(large->whiten[1][1], 2, 0.07);
    double expected = 0.75 * log(0.75 / 0.5) + 0.25 * log(0.25) - log(2 * M_PI) - 1;
    CU_ASSERT_DOUBLE_EQUAL(mixture.log_likelihood, expected, 0.05);
    free(mixture.gaussians);
}

TEST(the_fuzzy_graph_is_symmetric_among_anchors_and_calibrated_beyond)
{
    enum { POINTS = 120, ANCHORS = 100 };
    float *unit = HOST(float, 2 * POINTS), *dense = HOST(float, POINTS *POINTS);
    for (int64_t i = 0; i < POINTS; i++)
        sincosf(6 * ns_random_unit(&test_random), &unit[2 * i], &unit[2 * i + 1]);
    ns_nearest_args search = ns_anchor_search(DEVICE(unit, 2 * ANCHORS), ANCHORS, 2, 16);
    ns_graph graphs[] = {
        ns_fuzzy_graph(&test_context, search),
        ns_edges_to_anchors(BACKEND, search, unit + 2L * ANCHORS, POINTS - ANCHORS)};
    for (int i = 0; i < POINTS; i++) {
        const ns_graph *graph = &graphs[i / ANCHORS];
        const int32_t *first = graph->edge_first + i % ANCHORS;
        double total = 0;
        for (int edge = first[0]; edge < first[1]; edge++) {
            CU_ASSERT(graph->edge_to[edge] < ANCHORS && graph->edge_to[edge] != i);
            total += dense[i * POINTS + graph->edge_to[edge]] += graph->edge_weight[edge];
        }
        CU_ASSERT(i < ANCHORS ? total > 3.99 : fabs(total - 4) < 0.01); /* log₂ 16 */
    }
    double asymmetry = 0;
    for (int at = 0; at < ANCHORS * ANCHORS; at++)
        asymmetry = fmax(asymmetry, fabsf(dense[at / ANCHORS * POINTS + at % ANCHORS] -
                                          dense[at % ANCHORS * POINTS + at / ANCHORS]));
    CU_ASSERT(asymmetry < 1e-6);
    ns_graph_free(&graphs[0]);
    ns_graph_free(&graphs[1]);
}

/* Of the clusters or of the two sides of the sketch, whichever is lower. */
static double purity(float *x, int points, int dims, int64_t sample)
{
    ns_cluster_settings settings = {2, 4, 15, 5, 200, sample, .key = 3};
    float *responsibilities = HOST(float, 2 * points), weights[2],
          *sketch = HOST(float, 2 * points);
    ns_find_clusters(&test_context, ns_all_columns(ns_vectors(points, dims, x)), &settings,
                     responsibilities, weights, sketch);
    CU_ASSERT_DOUBLE_EQUAL(weights[0] + weights[1], 1, 1e-5);
    int agree = 0, on_its_side = 0;
    for (int64_t i = 0; i < points; i++) {
        CU_ASSERT_DOUBLE_EQUAL(responsibilities[2 * i] + responsibilities[2 * i + 1], 1, 1e-5);
        agree += (responsibilities[2 * i] > 0.5) == i % 2;
        on_its_side += (sketch[2 * i] > 0) == i % 2;
    }
    return fmin(NS_MAX(agree, points - agree), NS_MAX(on_its_side, points - on_its_side)) / points;
}

TEST(clusters_part_two_noisy_blobs_also_from_a_sample)
{
    enum { POINTS = 600, DIMS = 12 };
    float *x = test_normals((int64_t)POINTS * DIMS);
    for (int i = 0; i < POINTS; i++) {
        x[i * DIMS + i % 2] += 5;
        float length = expf(2 * ns_random_normal(&test_random)); /* which the cosine ignores */
        for (int dim = 0; dim < DIMS; dim++)
            x[i * DIMS + dim] *= length;
    }
    CU_ASSERT(purity(x, POINTS, DIMS, POINTS) > 0.98);
    CU_ASSERT(purity(x, POINTS, DIMS, 200) > 0.98);
}

TEST(equal_zero_and_very_few_points_still_give_distributions)
{
    CU_ASSERT(purity(HOST(float, 40 * 3), 40, 3, 1000) < 0.9);
    CU_ASSERT_EQUAL(purity((float[]){1, 0, 0, 1}, 2, 2, 1000), 1);
}

static int64_t best_by_search(const int32_t *gain, int size, int row, unsigned used)
{
    int64_t best = row == size ? 0 : INT64_MIN;
    for (int column = 0; row < size && column < size; column++) {
        if (used >> column & 1)
            continue;
        int64_t total =
            gain[row * size + column] + best_by_search(gain, size, row + 1, used | 1U << column);
        best = NS_MAX(best, total);
    }
    return best;
}

TEST(the_best_matching_equals_exhaustive_search)
{
    for (int trial = 0; trial < 200; trial++) {
        int size = test_between(1, 6);
        int32_t gain[36] = {0};
        for (int at = 0; at < size * size; at++)
            gain[at] = test_between(0, trial % 2 ? 3 : 1000);
        CU_ASSERT_EQUAL(ns_hungarian_max_gain(gain, size), best_by_search(gain, size, 0, 0));
    }
}
