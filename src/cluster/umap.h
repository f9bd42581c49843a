/* UMAP (McInnes, Healy and Melville, 2018) with the cosine distance and a minimum distance of 0. */
#ifndef NS_CLUSTER_UMAP_H
#define NS_CLUSTER_UMAP_H

#include "comm/comm.h"

typedef struct {
    int neighbours, epochs;
    int dims;        /* of the result; at most NS_UMAP_STRIDE */
    int64_t anchors; /* the first so many points are laid out; the rest are placed among them */
    uint64_t key;
} ns_umap_settings;

/* Collective; every rank brings the same x[points][dims] and gets the same [points][settings.dims],
 * whatever the ranks and threads. The caller frees it. Needs at least 2 anchors. */
float *ns_umap(const ns_context *context, const float *x, int64_t points, int dims,
               ns_umap_settings settings);

#endif
