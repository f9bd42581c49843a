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

/* Whether the edges of such a graph can be numbered in 32 bits. */
bool ns_fuzzy_graph_fits(int64_t points, int64_t anchors, int neighbours);

/* Collective; ranks share the search. unit[points][dims] has rows of length 1. Edges lead only to
 * the first `anchors` points, among which the graph is symmetric. `neighbours` counts the point
 * itself. Needs at least 2 anchors, and a graph that fits. */
ns_graph ns_fuzzy_graph(const ns_context *context, const float *unit, int64_t points,
                        int64_t anchors, int dims, int neighbours);

void ns_graph_free(ns_graph *graph);

#endif
