#include "cluster/clusters.h"

#include <inttypes.h>

#include "cluster/gmm.h"
#include "cluster/neighbours.h"
#include "cluster/umap.h"
#include "core/memory.h"

#define POWER_ROUNDS 50

_Static_assert(NS_UMAP_STRIDE <= NS_GMM_DIMS, "the mixture must fit any layout");

/* Writes the first principal component of centred x[count][dims] into every `stride`th float of
 * `along`, by power iteration, and removes it from x. */
static void take_principal_axis(double *x, int64_t count, int dims, float *along, int stride)
{
    double *direction = NS_NEW(double, dims), *next = NS_NEW(double, dims);
    for (int d = 0; d < dims; d++)
        direction[d] = 1.0 / (1 + d);
    for (int round = 0; round <= POWER_ROUNDS; round++) {
        double squares = 1e-300;
        memset(next, 0, (size_t)dims * sizeof *next);
        for (int64_t i = 0; i < count; i++) {
            double *point = x + i * dims, dot = 0;
            for (int d = 0; d < dims; d++)
                dot += point[d] * direction[d];
            along[stride * i] = (float)dot;
            for (int d = 0; d < dims; d++) {
                next[d] += dot * point[d];
                point[d] -= round == POWER_ROUNDS ? dot * direction[d] : 0;
            }
        }
        for (int d = 0; d < dims; d++)
            squares += next[d] * next[d];
        for (int d = 0; d < dims; d++)
            direction[d] = next[d] / sqrt(squares);
    }
    free(direction);
    free(next);
}

/* Fills components[count][axes] with points[count][dims] along their principal axes. */
static void project(const float *points, int64_t count, int dims, int axes, float *components)
{
    double *x = NS_NEW(double, count *dims), *mean = NS_NEW(double, dims);
    for (int64_t at = 0; at < count * dims; at++)
        mean[at % dims] += (double)points[at] / (double)count;
    for (int64_t at = 0; at < count * dims; at++)
        x[at] = points[at] - mean[at % dims];
    for (int axis = 0; axis < axes; axis++)
        take_principal_axis(x, count, dims, components + axis, axes);
    free(x);
    free(mean);
}

/* Row i of the layout is point order[i]. */
static void draw_sketch(const float *layout, const int32_t *order, int64_t points, int dims,
                        float *sketch)
{
    int64_t shown = ns_sketched(points), *row_of = NS_NEW(int64_t, points);
    for (int64_t i = 0; i < points; i++)
        row_of[order[i]] = i;
    float *x = NS_NEW(float, shown *dims);
    for (int64_t at = 0; at < shown * dims; at++)
        x[at] = layout[row_of[at / dims * points / shown] * dims + at % dims];
    project(x, shown, dims, 2, sketch);
    free(x);
    free(row_of);
}

/* The points in as few dimensions as a mixture takes; their number replaces *dims. */
static float *reduce_dimensions(const ns_context *context, const float *x, int64_t points,
                                int *dims, const ns_cluster_settings *settings)
{
    int given = *dims;
    if (settings->without_umap) {
        *dims = NS_MIN(given, NS_GMM_DIMS);
        float *layout = NS_NEW(float, points **dims);
        project(x, points, given, *dims, layout);
        return layout;
    }
    *dims = settings->umap_dims;
    return ns_umap(context, x, points, given,
                   (ns_umap_settings){.neighbours = settings->neighbours,
                                      .epochs = settings->umap_epochs,
                                      .dims = settings->umap_dims,
                                      .anchors = NS_MIN(points, settings->sample),
                                      .key = ns_subkey(settings->key, NS_FOR_UMAP)});
}

ns_status ns_check_neighbours(const ns_cluster_settings *settings, int64_t points, ns_error *err)
{
    if (settings->without_umap ||
        ns_fuzzy_graph_fits(points, NS_MIN(points, settings->sample), settings->neighbours))
        return NS_OK;
    return ns_fail(err, NS_BAD_INPUT,
                   "the neighbour graph of %" PRId64 " points would pass 2^31 edges; lower it",
                   points);
}

void ns_find_clusters(const ns_context *context, const float *embeddings, int64_t points, int dims,
                      const ns_cluster_settings *settings, float *responsibilities, float *weights,
                      float *sketch)
{
    /* In a random order, the first points are a fair sample. */
    int32_t *order = NS_NEW(int32_t, points);
    ns_permutation(order, points, ns_subkey(settings->key, NS_FOR_SHUFFLE));
    float *shuffled = NS_NEW(float, points *dims);
    for (int64_t i = 0; i < points; i++)
        memcpy(shuffled + i * dims, embeddings + (int64_t)order[i] * dims,
               (size_t)dims * sizeof(float));

    float *layout = reduce_dimensions(context, shuffled, points, &dims, settings);
    ns_gmm mixture =
        ns_gmm_fit(context, layout, NS_MIN(points, settings->sample), dims, settings->clusters,
                   settings->restarts, ns_subkey(settings->key, NS_FOR_MIXTURE));

    double *row = NS_NEW(double, settings->clusters);
    for (int64_t i = 0; i < points; i++) {
        ns_gmm_assign(&mixture, layout + i * dims, row);
        for (int m = 0; m < settings->clusters; m++)
            responsibilities[(int64_t)order[i] * settings->clusters + m] = (float)row[m];
    }
    for (int m = 0; m < settings->clusters; m++)
        weights[m] = (float)mixture.gaussians[m].weight;
    if (sketch)
        draw_sketch(layout, order, points, dims, sketch);
    free(row);
    free(mixture.gaussians);
    free(layout);
    free(shuffled);
    free(order);
}
