#include "cluster/clusters.h"

#include "cluster/mixture.h"
#include "cluster/umap.h"
#include "core/memory.h"

#define POWER_ROUNDS 50

_Static_assert(NS_LAYOUT_STRIDE <= NS_MIXTURE_DIMS, "the mixture must fit any layout");

/* Writes the widest direction of centred x[count][dims] into every other float of `along`, by power
 * iteration, and removes it from x. */
static void take_widest(double *x, int64_t count, int dims, float *along)
{
    double direction[NS_LAYOUT_STRIDE];
    for (int d = 0; d < dims; d++)
        direction[d] = 1.0 / (1 + d);
    for (int round = 0; round <= POWER_ROUNDS; round++) {
        double next[NS_LAYOUT_STRIDE] = {0}, squares = 1e-300;
        for (int64_t i = 0; i < count; i++) {
            double *point = x + i * dims, dot = 0;
            for (int d = 0; d < dims; d++)
                dot += point[d] * direction[d];
            along[2 * i] = (float)dot;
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
}

/* Row i of the layout is point order[i]. */
static void draw_sketch(const float *layout, const int32_t *order, int64_t points, int dims,
                        float *sketch)
{
    int64_t shown = ns_sketched(points), *row_of = NS_NEW(int64_t, points);
    for (int64_t i = 0; i < points; i++)
        row_of[order[i]] = i;
    double *x = NS_NEW(double, shown *dims), mean[NS_LAYOUT_STRIDE] = {0};
    for (int64_t at = 0; at < shown * dims; at++) {
        x[at] = layout[row_of[at / dims * points / shown] * dims + at % dims];
        mean[at % dims] += x[at] / (double)shown;
    }
    for (int64_t at = 0; at < shown * dims; at++)
        x[at] -= mean[at % dims];
    take_widest(x, shown, dims, sketch);
    take_widest(x, shown, dims, sketch + 1);
    free(x);
    free(row_of);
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

    ns_umap_settings umap = {.neighbours = settings->neighbours,
                             .epochs = settings->umap_epochs,
                             .dims = settings->umap_dims,
                             .anchors = NS_MIN(points, settings->sample),
                             .key = ns_subkey(settings->key, NS_FOR_UMAP)};
    float *layout = ns_umap(context, shuffled, points, dims, umap);
    ns_mixture mixture =
        ns_mixture_fit(context, layout, umap.anchors, umap.dims, settings->clusters,
                       settings->restarts, ns_subkey(settings->key, NS_FOR_MIXTURE));

    double *row = NS_NEW(double, settings->clusters);
    for (int64_t i = 0; i < points; i++) {
        ns_mixture_assign(&mixture, layout + i * umap.dims, row);
        for (int m = 0; m < settings->clusters; m++)
            responsibilities[(int64_t)order[i] * settings->clusters + m] = (float)row[m];
    }
    for (int m = 0; m < settings->clusters; m++)
        weights[m] = (float)mixture.gaussians[m].weight;
    if (sketch)
        draw_sketch(layout, order, points, umap.dims, sketch);
    free(row);
    free(mixture.gaussians);
    free(layout);
    free(shuffled);
    free(order);
}
