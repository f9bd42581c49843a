/* Soft clusters of embeddings: UMAP or principal components, then a Gaussian mixture. */
#ifndef NS_CLUSTER_CLUSTERS_H
#define NS_CLUSTER_CLUSTERS_H

#include "comm/comm.h"
#include "data/images/image_set.h"

typedef struct {
    int clusters, restarts;
    int neighbours, umap_dims, umap_epochs;
    int64_t sample; /* both are fitted to at most this many points */
    uint64_t key;
    bool without_umap;
} ns_cluster_settings;

/* Some columns of a vector for each point. */
typedef struct {
    ns_image_set vectors;
    int first_column, dims;
} ns_embeddings;

static inline ns_embeddings ns_all_columns(ns_image_set vectors)
{
    return (ns_embeddings){vectors, 0, vectors.channels};
}

#define NS_SKETCH_POINTS 1000

/* A sketch shows this many points, of which number i is point i · points / shown. */
static inline int64_t ns_sketched(int64_t points)
{
    return points < NS_SKETCH_POINTS ? points : NS_SKETCH_POINTS;
}

/* Fails if so many points have too many neighbours together. */
ns_status ns_check_neighbours(const ns_cluster_settings *settings, int64_t points, ns_error *err);

/* Collective. Fills responsibilities[points][clusters] and weights[clusters], alike on every rank.
 * A rank holds only the sample's embeddings. Needs at least 2 points, which pass that check.
 * The optional sketch[shown][2] is the layout along its first two principal axes. */
void ns_find_clusters(const ns_context *context, ns_embeddings embeddings,
                      const ns_cluster_settings *settings, float *responsibilities, float *weights,
                      float *sketch);

#endif
