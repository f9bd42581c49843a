/* The neighbour search: a few queries at a time against a transposed tile of points. */
#include "kernels/grounding/nearest.h"
#include "cpu/simd/vector.h"

#define TILE_FLOATS 4096
#define UNROLLED(i, count) NS_PRAGMA(GCC unroll 4) for (int64_t i = 0; i < (count); i++)

enum { QUERIES = 3, VECTORS = 4, BLOCK = VECTORS * NS_LANES };

/* tile[blocks][dims][BLOCK], zero past the last point. */
static void transpose_tile(const ns_nearest_args *a, int64_t first, int64_t blocks, float *tile)
{
    for (int64_t j = 0; j < blocks * BLOCK; j++) {
        for (int64_t dim = 0; dim < a->dims; dim++)
            tile[(j / BLOCK * a->dims + dim) * BLOCK + j % BLOCK] =
                first + j < a->point_count ? a->points[(first + j) * a->dims + dim] : 0.0f;
    }
}

static void offer_block(const ns_nearest_args *a, int64_t query, int first, const float *dots,
                        uint64_t better)
{
    int64_t self = a->first_self < 0 ? -1 : a->first_self + query;
    for (; better; better &= better - 1) {
        int j = __builtin_ctzll(better);
        if (first + j < a->point_count && first + j != self)
            ns_offer_neighbour(a->indices + query * a->k, a->similarity + query * a->k, a->k,
                               first + j, dots[j]);
    }
}

/* Past the last query, it is repeated and its result dropped. */
static void search_block(const ns_nearest_args *a, int64_t query, int64_t end, const float *block,
                         int first)
{
    ns_vector sums[QUERIES][VECTORS] = {0};
    const float *rows[QUERIES];
    UNROLLED(q, QUERIES) rows[q] = a->queries + NS_MIN(query + q, end - 1) * a->dims;
    for (int64_t dim = 0; dim < a->dims; dim++, block += BLOCK) {
        UNROLLED(v, VECTORS)
        UNROLLED(q, QUERIES) sums[q][v] += rows[q][dim] * ns_load(block + v * NS_LANES);
    }
    float dots[QUERIES][BLOCK];
    uint64_t better[QUERIES] = {0};
    UNROLLED(q, QUERIES)
    {
        float worst = a->similarity[(NS_MIN(query + q, end - 1) + 1) * a->k - 1];
        UNROLLED(v, VECTORS)
        {
            ns_store(dots[q] + v * NS_LANES, sums[q][v]);
            better[q] |= (uint64_t)ns_lanes_above(sums[q][v], worst) << v * NS_LANES;
        }
    }
    /* Most blocks hold nothing better than the worst neighbour so far. */
    UNROLLED(q, QUERIES)
    {
        if (better[q] && query + q < end)
            offer_block(a, query + q, first, dots[q], better[q]);
    }
}

static void nearest(ns_backend *backend, const ns_nearest_args *a)
{
    int64_t block_size = (int64_t)a->dims * BLOCK, blocks = NS_MAX(1, TILE_FLOATS / block_size);
    int parts =
        ns_cpu_threads_for(backend, (int64_t)a->query_count * a->point_count, a->query_count);
    float *tiles = ns_cpu_scratch(backend, parts * blocks * block_size);
    for (int64_t at = 0; at < (int64_t)a->query_count * a->k; at++) {
        a->indices[at] = 0;
        a->similarity[at] = -INFINITY;
    }
    NS_FOR_PARTS(part, parts)
    {
        float *tile = tiles + part * blocks * block_size;
        int64_t begin = ns_share_begin(a->query_count, part, parts),
                end = ns_share_begin(a->query_count, part + 1, parts);
        for (int64_t first = 0; first < a->point_count; first += blocks * BLOCK) {
            int64_t used = NS_MIN(blocks, ns_ceil_div(a->point_count - first, BLOCK));
            transpose_tile(a, first, used, tile);
            for (int64_t query = begin; query < end; query += QUERIES) {
                for (int64_t block = 0; block < used; block++)
                    search_block(a, query, end, tile + block * block_size,
                                 (int)(first + block * BLOCK));
            }
        }
    }
}

void NS_SIMD_NAME(ns_cpu_add_nearest)(ns_backend *table)
{
    table->nearest = nearest;
}
