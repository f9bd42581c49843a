/* UMAP's fuzzy graph of nearest neighbours under the cosine distance. */
#ifndef NS_CLUSTER_NEIGHBOURS_H
#define NS_CLUSTER_NEIGHBOURS_H

#include "comm/comm.h"

typedef struct {
    int64_t points;
    int32_t *edge_first; /* [points + 1] */
    int32_t *edge_to;
    float *edge_weight; /* 0 to 1 */
} ns_graph;

/* Whether the edges among so many anchors can be numbered in 32 bits. */
bool ns_fuzzy_graph_fits(int64_t anchors, int neighbours);

/* The search among anchors[count][dims]: device memory, with rows of length 1. `neighbours` counts
 * the point itself. Needs at least 2 anchors, whose graph fits. */
ns_nearest_args ns_anchor_search(const float *anchors, int64_t count, int dims, int neighbours);

/* Collective; ranks share the search. The symmetric graph among the anchors. */
ns_graph ns_fuzzy_graph(const ns_context *context, ns_nearest_args search);

/* Not collective. The edges to the anchors from other points, unit[points][dims] on the host. */
ns_graph ns_edges_to_anchors(ns_backend *backend, ns_nearest_args search, const float *unit,
                             int points);

void ns_graph_free(ns_graph *graph);

#endif
