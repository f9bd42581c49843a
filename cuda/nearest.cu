/* A warp owns a query and keeps its list in shared memory. Its block brings
 * the points through shared memory, a tile of points by 32 dimensions at a time. */
#include "cuda/nearest.h"

#include "cuda/launch.cuh"
#include "kernels/grounding/nearest.h"

constexpr int POINTS_A_LANE = 4;
constexpr int TILE_POINTS = POINTS_A_LANE * WARP;
constexpr int TILE_DIMS = 32;

/* Offers one candidate from each lane, in lane order. Few beat the list, so lane 0 inserts alone.
 */
static __device__ __forceinline__ void offer_lanes(int32_t *indices, float *similarity, int k,
                                                   int first, bool valid, float value)
{
    unsigned better = __ballot_sync(ALL_LANES, valid && value > similarity[k - 1]);
    for (; better != 0; better &= better - 1) {
        int source = __ffs((int)better) - 1;
        float offered = __shfl_sync(ALL_LANES, value, source);
        if (threadIdx.x % WARP == 0)
            ns_offer_neighbour(indices, similarity, k, first + source, offered);
    }
    __syncwarp();
}

static __global__ void __launch_bounds__(BLOCK) nearest_kernel(const ns_nearest_args a)
{
    __shared__ float tile[TILE_POINTS][TILE_DIMS + 1]; /* odd, so that lanes hit different banks */
    __shared__ float similarity[BLOCK_WARPS][NS_MAX_NEIGHBOURS];
    __shared__ int32_t indices[BLOCK_WARPS][NS_MAX_NEIGHBOURS];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;

    /* A warp past the last query only helps to load. */
    const int64_t query = (int64_t)blockIdx.x * BLOCK_WARPS + warp;
    const int64_t self = a.first_self < 0 ? -1 : a.first_self + query;
    const bool active = query < a.query_count;
    for (int at = lane; at < a.k; at += WARP) {
        similarity[warp][at] = -INFINITY;
        indices[warp][at] = 0;
    }
    for (int first = 0; first < a.point_count; first += TILE_POINTS) {
        float dots[POINTS_A_LANE] = {};
        for (int first_dim = 0; first_dim < a.dims; first_dim += TILE_DIMS) {
            const int dims = a.dims - first_dim < TILE_DIMS ? a.dims - first_dim : TILE_DIMS;
            __syncthreads();
            for (int at = threadIdx.x; at < TILE_POINTS * dims; at += BLOCK) {
                int64_t point = (int64_t)first + at / dims;
                tile[at / dims][at % dims] =
                    point < a.point_count ? a.points[point * a.dims + first_dim + at % dims] : 0.0f;
            }
            __syncthreads();
            for (int dim = 0; active && dim < dims; dim++) {
                float value = a.queries[query * a.dims + first_dim + dim];
#pragma unroll
                for (int part = 0; part < POINTS_A_LANE; part++)
                    dots[part] += value * tile[part * WARP + lane][dim];
            }
        }
        if (!active)
            continue;
#pragma unroll
        for (int part = 0; part < POINTS_A_LANE; part++) {
            int64_t point = (int64_t)first + part * WARP + lane;
            offer_lanes(indices[warp], similarity[warp], a.k, first + part * WARP,
                        point < a.point_count && point != self, dots[part]);
        }
    }
    for (int at = lane; active && at < a.k; at += WARP) {
        a.similarity[query * a.k + at] = similarity[warp][at];
        a.indices[query * a.k + at] = indices[warp][at];
    }
}

static void nearest(ns_backend *backend, const ns_nearest_args *args)
{
    if (args->k > NS_MAX_NEIGHBOURS)
        ns_fatal("the GPU's neighbour search keeps at most %d neighbours", NS_MAX_NEIGHBOURS);
    launch((ns_gpu *)backend, nearest_kernel, blocks_for(args->query_count, BLOCK_WARPS), BLOCK,
           *args);
}

void ns_gpu_add_nearest(ns_gpu *gpu)
{
    gpu->table.nearest = nearest;
}
