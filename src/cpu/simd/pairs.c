/* Kernels over all pairs of short records: the EGP sums and the neighbour search. Both run a
 * thread's rows against one transposed tile of columns at a time, so no pair matrix exists. */
#include "cpu/simd/vector.h"
#include "kernels/nearest.h"

#define TILE 512
#define BLOCK (4 * NS_LANES)

/* tile[fields][TILE] from records[count][fields], zero up to a whole block. Returns that width. */
static int transpose_tile(const float *records, int count, int fields, float *tile)
{
    int width = (int)ns_ceil_div(count, BLOCK) * BLOCK;
    for (int64_t field = 0; field < fields; field++) {
        for (int64_t j = 0; j < width; j++)
            tile[field * TILE + j] = j < count ? records[j * fields + field] : 0.0f;
    }
    return width;
}

/* dots[j] = Σ_f row[f] tile[f][j] */
static void dot_tile(const float *row, const float *tile, int fields, int width, float *dots)
{
    for (int j = 0; j < width; j += BLOCK) {
        ns_vector sums[4] = {0};
        for (int64_t field = 0; field < fields; field++) {
            for (int64_t v = 0; v < 4; v++)
                sums[v] += row[field] * ns_load(tile + field * TILE + j + v * NS_LANES);
        }
        for (int64_t v = 0; v < 4; v++)
            ns_store(dots + j + v * NS_LANES, sums[v]);
    }
}

static float dot(const float *a, const float *b, int width)
{
    ns_vector sums[4] = {0};
    for (int j = 0; j < width; j += BLOCK) {
        for (int64_t v = 0; v < 4; v++)
            sums[v] += ns_load(a + j + v * NS_LANES) * ns_load(b + j + v * NS_LANES);
    }
    return ns_lane_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/* Adds one tile to the sums of one row; `self` is the row's own place in the tile, if it has one.
 */
static void add_pair_tile(const ns_pair_sums_args *a, const float *record, const float *tile,
                          int width, int self, float *loss, float *grad)
{
    float slopes[TILE], losses[TILE];
    bool direct = a->mode == NS_PAIR_DIRECT;
    dot_tile(record + a->symbols, tile + (int64_t)a->symbols * TILE, a->clusters, width, slopes);
    if (direct) {
        float prior_logit = a->prior_logit;
        for (int j = 0; j < width; j++)
            slopes[j] = ns_pair_direct_slope(slopes[j], prior_logit);
    } else {
        dot_tile(record, tile, a->symbols, width, losses);
        for (int j = 0; j < width; j++) {
            float q_dot = losses[j], r_dot = slopes[j];
            losses[j] = ns_pair_pm_loss(q_dot, r_dot);
            slopes[j] = ns_pair_pm_slope(q_dot, r_dot);
        }
    }
    if (self >= 0 && self < width)
        slopes[self] = losses[self] = 0.0f;
    for (int64_t v = 0; v < a->symbols; v++) {
        float sum = dot(slopes, tile + v * TILE, width);
        grad[v] += sum;
        if (direct)
            *loss += record[v] * sum; /* Σ_j u_ij D_ij = q_i · Σ_j D_ij q_j */
    }
    if (!direct)
        *loss += dot(losses, tile + (int64_t)(a->symbols + a->clusters) * TILE, width);
}

static void pair_sums(ns_backend *backend, const ns_pair_sums_args *a)
{
    int64_t fields = a->symbols + a->clusters + 1;
    int parts = ns_cpu_threads_for(backend, fields * a->rows * a->count, a->rows);
    float *tiles = ns_cpu_scratch(backend, parts * fields * TILE);
    memset(a->loss, 0, (size_t)a->rows * sizeof(float));
    memset(a->grad, 0, (size_t)a->rows * a->symbols * sizeof(float));
    NS_FOR_PARTS(part, parts)
    {
        float *tile = tiles + part * fields * TILE;
        int64_t end = ns_share_begin(a->rows, part + 1, parts);
        for (int first = 0; first < a->count; first += TILE) {
            int width = transpose_tile(a->records + first * fields, NS_MIN(TILE, a->count - first),
                                       (int)fields, tile);
            for (int64_t row = ns_share_begin(a->rows, part, parts); row < end; row++) {
                int record = a->first_row + (int)row;
                add_pair_tile(a, a->records + record * fields, tile, width, record - first,
                              a->loss + row, a->grad + row * a->symbols);
            }
        }
    }
}

static void search_tile(const ns_nearest_args *a, int64_t query, const float *tile, int first,
                        int width)
{
    float dots[TILE], *similarity = a->similarity + query * a->k;
    int64_t self = a->first_self < 0 ? -1 : a->first_self + query;
    dot_tile(a->queries + query * a->dims, tile, a->dims, width, dots);
    for (int block = 0; block < width; block += BLOCK) {
        /* Most blocks hold nothing better than the worst neighbour so far. */
        float worst = similarity[a->k - 1];
        int better = 0;
        for (int j = 0; j < BLOCK; j++)
            better |= dots[block + j] > worst;
        for (int j = block; better && j < block + BLOCK; j++) {
            if (first + j < a->point_count && first + j != self)
                ns_offer_neighbour(a->indices + query * a->k, similarity, a->k, first + j, dots[j]);
        }
    }
}

static void nearest(ns_backend *backend, const ns_nearest_args *a)
{
    int64_t dims = a->dims;
    int parts =
        ns_cpu_threads_for(backend, (int64_t)a->query_count * a->point_count, a->query_count);
    float *tiles = ns_cpu_scratch(backend, parts * dims * TILE);
    for (int64_t at = 0; at < (int64_t)a->query_count * a->k; at++) {
        a->indices[at] = 0;
        a->similarity[at] = -INFINITY;
    }
    NS_FOR_PARTS(part, parts)
    {
        float *tile = tiles + part * dims * TILE;
        int64_t end = ns_share_begin(a->query_count, part + 1, parts);
        for (int first = 0; first < a->point_count; first += TILE) {
            int width = transpose_tile(a->points + first * dims,
                                       NS_MIN(TILE, a->point_count - first), a->dims, tile);
            for (int64_t query = ns_share_begin(a->query_count, part, parts); query < end; query++)
                search_tile(a, query, tile, first, width);
        }
    }
}

void NS_SIMD_NAME(ns_cpu_add_pairs)(ns_backend *table)
{
    table->pair_sums = pair_sums;
    table->nearest = nearest;
}
