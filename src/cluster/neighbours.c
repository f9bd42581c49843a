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

/* Fills `count` rows from `begin` of indices[points][k] and weights[points][k], on every rank. */
static void search_rows(const ns_context *context, ns_nearest_args search, int64_t begin,
                        int64_t count, int32_t *indices, float *weights)
{
    ns_backend *backend = context->backend;
    ns_share share = ns_comm_share(context->host, count);
    int64_t first = begin + share.begin, k = search.k;
    size_t row_bytes = (size_t)k * sizeof(float), bytes = (size_t)share.count * row_bytes;
    if (share.count > 0) {
        ns_arena memory = ns_device_arena(backend);
        search.queries = search.points + first * search.dims;
        search.query_count = (int)share.count;
        search.first_self = first < search.point_count ? (int)first : -1;
        search.indices = ns_arena_take(&memory, bytes);
        search.similarity = ns_arena_take(&memory, bytes);
        backend->nearest(backend, &search);
        backend->download(backend, indices + first * k, search.indices, bytes);
        backend->download(backend, weights + first * k, search.similarity, bytes);
        ns_arena_free(&memory);
    }
#pragma omp parallel for num_threads(backend->threads)
    for (int64_t point = first; point < first + share.count; point++)
        weigh_neighbours(weights + point * k, search.k);
    ns_comm_gather_shares(context->host, indices + begin * k, count, row_bytes);
    ns_comm_gather_shares(context->host, weights + begin * k, count, row_bytes);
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

/* The fuzzy union w + wᵀ − w wᵀ among anchors. Other points keep their own edges. */
static ns_graph symmetrise(const int32_t *indices, const float *weights, int64_t points,
                           int64_t anchors, int64_t k)
{
    ns_graph graph = {.points = points, .edge_first = NS_NEW(int32_t, points + 1)};
    int64_t *reverse = NS_NEW(int64_t, anchors * k);
    for (int64_t at = 0; at < anchors * k; at++) {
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
        float back = from < anchors && reverse[at] >= 0 ? weights[reverse[at]] : 0;
        graph.edge_to[next[from]] = to;
        graph.edge_weight[next[from]++] = weights[at] + back - weights[at] * back;
        if (from < anchors && reverse[at] < 0) {
            graph.edge_to[next[to]] = from;
            graph.edge_weight[next[to]++] = weights[at];
        }
    }
    free(next);
    free(reverse);
    return graph;
}

bool ns_fuzzy_graph_fits(int64_t points, int64_t anchors, int neighbours)
{
    return (points + anchors) * (NS_MIN(neighbours, anchors) - 1) <= INT32_MAX;
}

ns_graph ns_fuzzy_graph(const ns_context *context, const float *unit, int64_t points,
                        int64_t anchors, int dims, int neighbours)
{
    assert(ns_fuzzy_graph_fits(points, anchors, neighbours));
    int k = (int)NS_MIN(neighbours, anchors) - 1;
    int32_t *indices = NS_NEW(int32_t, points * k);
    float *weights = NS_NEW(float, points *k);
    ns_arena memory = ns_device_arena(context->backend);
    ns_nearest_args search = {
        .dims = dims,
        .k = k,
        .points = ns_device_copy(&memory, unit, (size_t)(points * dims) * sizeof *unit),
        .point_count = (int)anchors};
    search_rows(context, search, 0, anchors, indices, weights);
    search_rows(context, search, anchors, points - anchors, indices, weights);
    ns_arena_free(&memory);
    ns_graph graph = symmetrise(indices, weights, points, anchors, k);
    free(indices);
    free(weights);
    return graph;
}

void ns_graph_free(ns_graph *graph)
{
    free(graph->edge_first);
    free(graph->edge_to);
    free(graph->edge_weight);
    *graph = (ns_graph){0};
}
