#include "cluster/clusters.h"

#include "cluster/mixture.h"
#include "cluster/umap.h"
#include "core/memory.h"

_Static_assert(NS_LAYOUT_STRIDE <= NS_MIXTURE_DIMS, "the mixture must fit any layout");

void ns_find_clusters(const ns_context *context, const float *embeddings, int64_t points, int dims,
                      const ns_cluster_settings *settings, float *responsibilities, float *weights)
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
    free(row);
    free(mixture.gaussians);
    free(layout);
    free(shuffled);
    free(order);
}
