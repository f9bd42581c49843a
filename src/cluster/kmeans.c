#include "cluster/kmeans.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

#define ROUNDS 6
#define POINTS_PER_CLUSTER 100

float ns_squared_distance(const float *a, const float *b, int dims)
{
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int d = 0; d < dims; d++)
        sum += (a[d] - b[d]) * (a[d] - b[d]);
    return sum;
}

static int32_t nearest(const float *point, const float *centres, int clusters, int dims)
{
    int32_t best = 0;
    float least = INFINITY;
    for (int32_t k = 0; k < clusters; k++) {
        float distance = ns_squared_distance(point, centres + (int64_t)k * dims, dims);
        best = distance < least ? k : best;
        least = NS_MIN(least, distance);
    }
    return best;
}

/* Each centre is a point, drawn in proportion to its squared distance from the centres so far. */
static void seed(const float *x, int points, int64_t dims, int clusters, ns_random *random,
                 float *centres)
{
    float *gaps = NS_NEW(float, points);
    int64_t chosen = ns_random_below(random, points);
    for (int64_t k = 0; k < clusters; k++) {
        memcpy(centres + k * dims, x + chosen * dims, (size_t)dims * sizeof *x);
        double total = 0;
        for (int64_t i = 0; i < points; i++) {
            float gap = ns_squared_distance(x + i * dims, centres + k * dims, (int)dims);
            total += gaps[i] = k == 0 ? gap : NS_MIN(gap, gaps[i]);
        }
        double left = total * ns_random_unit(random);
        for (chosen = 0; chosen < points - 1 && (left -= gaps[chosen]) >= 0;)
            chosen++;
    }
    free(gaps);
}

static void move_centres(const float *x, int points, int64_t dims, int clusters, float *centres)
{
    float *sums = NS_NEW(float, clusters *dims), *counts = NS_NEW(float, clusters);
    for (int64_t i = 0; i < points; i++) {
        int64_t k = nearest(x + i * dims, centres, clusters, (int)dims);
        counts[k]++;
        for (int d = 0; d < dims; d++)
            sums[k * dims + d] += x[i * dims + d];
    }
    for (int64_t at = 0; at < clusters * dims; at++) {
        if (counts[at / dims] > 0)
            centres[at] = sums[at] / counts[at / dims];
    }
    free(sums);
    free(counts);
}

void ns_kmeans(const float *x, int points, int dims, int clusters, ns_random *random,
               int32_t *cluster_of)
{
    int sampled = NS_MIN(points, POINTS_PER_CLUSTER * clusters);
    int32_t *order = NS_NEW(int32_t, points);
    ns_permutation(order, points, ns_random_next(random));
    float *sample = NS_NEW(float, (int64_t)sampled *dims);
    for (int64_t i = 0; i < sampled; i++)
        memcpy(sample + i * dims, x + (int64_t)order[i] * dims, (size_t)dims * sizeof *x);
    float *centres = NS_NEW(float, (int64_t)clusters *dims);
    seed(sample, sampled, dims, clusters, random, centres);
    for (int round = 0; round < ROUNDS; round++)
        move_centres(sample, sampled, dims, clusters, centres);
    for (int64_t i = 0; i < points; i++)
        cluster_of[i] = nearest(x + i * dims, centres, clusters, dims);
    free(centres);
    free(sample);
    free(order);
}
