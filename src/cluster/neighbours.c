#include "cluster/neighbours.h"

#include <assert.h>

#include "core/memory.h"

/* Turns one point's similarities, best first, into exp(−(d − ρ) / σ): ρ is the distance to the
 * nearest distinct neighbour, and σ makes the weights sum to log₂(k + 1). */
static void weigh_neighbours(float *row, int k)
{
    float nearest = 0, mean = 0;
    for (int j = 0; j < k; j++) {
        row[j] = NS_MAX(0.0f, 1.0f - row[j]);
        nearest = nearest > 0 ? nearest : row[j];
        mean += row[j] / (float)k;
    }
    for (int j = 0; j < k; j++)
        row[j] = NS_MAX(0.0f, row[j] - nearest);
    float low = 1e-3f * mean + 1e-12f, high = 1e3f * low + 2, target = log2f((float)k + 1);
    for (int round = 0; round < 20; round++) {
        float sigma = sqrtf(low * high), sum = 0;
        for (int j = 0; j < k; j++)
            sum += ns_fast_exp(-row[j] / sigma);
        *(sum > target ? &high : &low) = sigma;
    }
    for (int j = 0; j < k; j++)
        row[j] = ns_fast_exp(-row[j] / low);
}

/* Fills indices[queries][k] and weights[queries][k]. */
static void search_rows(ns_backend *backend, ns_nearest_args search, int32_t *indices,
                        float *weights)
{
    size_t bytes = (size_t)search.query_count * search.k * sizeof(float);
    if (bytes == 0)
        return;
    ns_arena memory = ns_device_arena(backend);
    search.indices = ns_arena_take(&memory, bytes);
    search.similarity = ns_arena_take(&memory, bytes);
    backend->nearest(backend, &search);
    backend->download(backend, indices, search.indices, bytes);
    backend->download(backend, weights, search.similarity, bytes);
    ns_arena_free(&memory);
#pragma omp parallel for num_threads(backend->threads)
    for (int64_t point = 0; point < search.query_count; point++)
        weigh_neighbours(weights + point * search.k, search.k);
}

/* Where `to` stands in the table among the neighbours of `from`, or −1. */
static int64_t find_edge(const int32_t *indices, int64_t k, int64_t from, int64_t to)
{
    for (int64_t at = from * k; at < (from + 1) * k; at++) {
        if (indices[at] == to)
            return at;
    }
    return -1;
}

/* The fuzzy union w + wᵀ − w wᵀ. */
static ns_graph symmetrise(const int32_t *indices, const float *weights, int64_t points, int64_t k)
{
    ns_graph graph = {.points = points, .edge_first = NS_NEW(int32_t, points + 1)};
    int64_t *reverse = NS_NEW(int64_t, points * k);
    for (int64_t at = 0; at < points * k; at++) {
        reverse[at] = find_edge(indices, k, indices[at], at / k);
        graph.edge_first[indices[at] + 1] += reverse[at] < 0;
    }
    int32_t *next = NS_NEW(int32_t, points);
    for (int64_t point = 0; point < points; point++) {
        next[point] = graph.edge_first[point];
        graph.edge_first[point + 1] += graph.edge_first[point] + (int32_t)k;
    }
    graph.edge_to = NS_NEW(int32_t, graph.edge_first[points]);
    graph.edge_weight = NS_NEW(float, graph.edge_first[points]);
    for (int64_t at = 0; at < points * k; at++) {
        int32_t from = (int32_t)(at / k), to = indices[at];
        float back = reverse[at] >= 0 ? weights[reverse[at]] : 0;
        graph.edge_to[next[from]] = to;
        graph.edge_weight[next[from]++] = weights[at] + back - weights[at] * back;
        if (reverse[at] < 0) {
            graph.edge_to[next[to]] = from;
            graph.edge_weight[next[to]++] = weights[at];
        }
    }
    free(next);
    free(reverse);
    return graph;
}

bool ns_fuzzy_graph_fits(int64_t anchors, int neighbours)
{
    return 2 * anchors * (NS_MIN(neighbours, anchors) - 1) <= INT32_MAX;
}

ns_nearest_args ns_anchor_search(const float *anchors, int64_t count, int dims, int neighbours)
{
    assert(ns_fuzzy_graph_fits(count, neighbours));
    return (ns_nearest_args){.dims = dims,
                             .k = (int)NS_MIN(neighbours, count) - 1,
                             .points = anchors,
                             .point_count = (int)count};
}

ns_graph ns_fuzzy_graph(const ns_context *context, ns_nearest_args search)
{
    int64_t points = search.point_count, k = search.k;
    int32_t *indices = NS_NEW(int32_t, points * k);
    float *weights = NS_NEW(float, points *k);
    ns_share share = ns_comm_share(context->host, points);
    search.queries = search.points + share.begin * search.dims;
    search.query_count = (int)share.count;
    search.first_self = (int)share.begin;
    search_rows(context->backend, search, indices + share.begin * k, weights + share.begin * k);
    ns_comm_gather_shares(context->host, indices, points, (size_t)k * sizeof *indices);
    ns_comm_gather_shares(context->host, weights, points, (size_t)k * sizeof *weights);
    ns_graph graph = symmetrise(indices, weights, points, k);
    free(indices);
    free(weights);
    return graph;
}

ns_graph ns_edges_to_anchors(ns_backend *backend, ns_nearest_args search, const float *unit,
                             int points)
{
    int64_t edges = (int64_t)points * search.k;
    ns_graph graph = {points, NS_NEW(int32_t, points + 1), NS_NEW(int32_t, edges),
                      NS_NEW(float, edges)};
    for (int point = 0; point <= points; point++)
        graph.edge_first[point] = point * search.k;
    ns_arena memory = ns_device_arena(backend);
    search.queries = ns_device_view(&memory, unit, (size_t)points * search.dims * sizeof *unit);
    search.query_count = points;
    search.first_self = -1;
    search_rows(backend, search, graph.edge_to, graph.edge_weight);
    ns_arena_free(&memory);
    return graph;
}

void ns_graph_free(ns_graph *graph)
{
    free(graph->edge_first);
    free(graph->edge_to);
    free(graph->edge_weight);
    *graph = (ns_graph){0};
}
