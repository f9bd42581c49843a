/* UMAP (McInnes, Healy and Melville, 2018) with the cosine distance and a minimum distance of 0. */
#ifndef NS_CLUSTER_UMAP_H
#define NS_CLUSTER_UMAP_H

#include "comm/comm.h"

typedef struct {
    int neighbours, epochs;
    int dims; /* of the result; at most NS_UMAP_STRIDE */
    uint64_t key;
} ns_umap_settings;

/* The layout of some points, its anchors, among which others can be placed. */
typedef struct {
    ns_umap_settings settings;
    ns_nearest_args search;
    float *positions; /* [anchors][NS_UMAP_STRIDE] */
    ns_arena memory;
} ns_umap;

/* Collective; every rank brings the same x[anchors][dims] and gets the same layout[anchors]
 * [settings.dims], whatever the ranks and threads. Needs at least 2 anchors. It scales the rows of
 * x to length 1, and borrows them. */
ns_umap ns_umap_fit(const ns_context *context, float *x, int64_t anchors, int dims,
                    ns_umap_settings settings, float *layout);

/* Not collective. Likewise for further points, which are numbered from `first` on, after the
 * anchors. A point's place depends on its number, and not on the points that come with it. */
void ns_umap_transform(const ns_umap *umap, float *x, int64_t first, int count, float *layout);

void ns_umap_free(ns_umap *umap);

#endif
