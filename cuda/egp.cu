/* A warp owns a row. Its block brings the columns through shared memory a tile at a time, and each
 * lane takes every 32nd of them. */
#include "cuda/egp.h"

#include "cuda/launch.cuh"

constexpr int MAX_VALUES = 256; /* symbols, and clusters */
constexpr int LONGEST_RECORD = 2 * MAX_VALUES + 1;
constexpr int TILE_COLUMNS = 256;
constexpr int TILE_FLOATS = 5632; /* with the other two arrays, just under 48 KB */

static __device__ __forceinline__ float dot(const float *a, const float *b, int count)
{
    float sum = 0.0f;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static __global__ void __launch_bounds__(BLOCK) egp_sums_kernel(const ns_egp_sums_args a)
{
    __shared__ float tile[TILE_FLOATS];
    __shared__ float own[BLOCK_WARPS][LONGEST_RECORD];
    __shared__ float slopes[BLOCK_WARPS][TILE_COLUMNS];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const int size = a.symbols + a.clusters + 1;
    const int stride = size | 1; /* odd, so that lanes hit different banks */
    const int capacity = TILE_FLOATS / stride < TILE_COLUMNS ? TILE_FLOATS / stride : TILE_COLUMNS;

    /* A warp past the last row only helps to load. */
    const int row = blockIdx.x * BLOCK_WARPS + warp, self = a.first_row + row;
    const bool active = row < a.rows;
    for (int field = lane; active && field < size; field += WARP)
        own[warp][field] = a.records[(int64_t)self * size + field];

    float loss = 0.0f, grad[MAX_VALUES / WARP] = {}; /* a lane keeps symbols lane, lane + 32, ... */
    for (int first = 0; first < a.count; first += capacity) {
        const int columns = a.count - first < capacity ? a.count - first : capacity;
        __syncthreads();
        for (int at = threadIdx.x; at < columns * size; at += BLOCK)
            tile[at / size * stride + at % size] = a.records[(int64_t)first * size + at];
        __syncthreads();
        if (!active)
            continue;

        for (int j = lane; j < columns; j += WARP) {
            const float *other = tile + j * stride;
            float q_dot = dot(own[warp], other, a.symbols);
            float r_dot = dot(own[warp] + a.symbols, other + a.symbols, a.clusters);
            float slope = 0.0f;
            if (first + j != self && other[size - 1] != 0.0f) {
                bool direct = a.form == NS_EGP_FORM_DIRECT;
                slope = direct ? ns_egp_direct_slope(r_dot, a.prior_logit)
                               : ns_egp_pm_slope(q_dot, r_dot);
                loss += direct ? q_dot * slope : ns_egp_pm_loss(q_dot, r_dot);
            }
            slopes[warp][j] = slope; /* read back by this lane alone */
        }
#pragma unroll
        for (int group = 0; group < MAX_VALUES / WARP; group++) {
            for (int v = group * WARP; v < a.symbols && v < (group + 1) * WARP; v++) {
                float sum = 0.0f;
                for (int j = lane; j < columns; j += WARP)
                    sum += slopes[warp][j] * tile[j * stride + v];
                sum = warp_sum(sum);
                if (v % WARP == lane)
                    grad[group] += sum;
            }
        }
    }
    if (!active)
        return;
    loss = warp_sum(loss);
    if (lane == 0)
        a.loss[row] = loss;
#pragma unroll
    for (int group = 0; group < MAX_VALUES / WARP; group++) {
        if (group * WARP + lane < a.symbols)
            a.grad[(int64_t)row * a.symbols + group * WARP + lane] = grad[group];
    }
}

static void egp_sums(ns_backend *backend, const ns_egp_sums_args *args)
{
    if (args->symbols > MAX_VALUES || args->clusters > MAX_VALUES)
        ns_fatal("the GPU's pair term takes at most %d symbols and clusters", MAX_VALUES);
    launch((ns_gpu *)backend, egp_sums_kernel, blocks_for(args->rows, BLOCK_WARPS), BLOCK, *args);
}

void ns_gpu_add_egp(ns_gpu *gpu)
{
    gpu->table.egp_sums = egp_sums;
}
