#include "cuda/columns.h"

#include "cuda/launch.cuh"
#include "cuda/memory.h"

constexpr int MAX_CHUNKS = 128;
constexpr unsigned MAX_COUNTERS = 1024;
constexpr int ROWS_A_CHUNK = 16 * BLOCK_WARPS;

struct bias_args {
    float *y;
    const float *bias;
    int64_t count;
    int channels;
};

static __global__ void __launch_bounds__(BLOCK) add_bias_kernel(const bias_args a)
{
    int64_t at = (int64_t)blockIdx.x * BLOCK + threadIdx.x;
    if (at < a.count)
        a.y[at] += a.bias[at % a.channels];
}

void ns_gpu_add_bias(ns_gpu *gpu, float *y, int64_t count, const float *bias, int channels)
{
    launch(gpu, add_bias_kernel, blocks_for(count, BLOCK), BLOCK,
           bias_args{y, bias, count, channels});
}

struct sum_args {
    const float *x;
    int64_t count;
    int columns, width; /* of a row as it is, and as it is read */
    float *sums;
    float *chunks;      /* [gridDim.y][width] */
    unsigned *finished; /* [gridDim.x]; zero before and after */
};

/* The first warp gets each lane's sum over the block. */
static __device__ __forceinline__ float sum_over_warps(float sum)
{
    __shared__ float partial[BLOCK_WARPS][WARP];
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    partial[warp][lane] = sum;
    __syncthreads();
    for (int other = 1; warp == 0 && other < BLOCK_WARPS; other++)
        sum += partial[other][lane];
    __syncthreads();
    return sum;
}

/* Block (c, k) sums 32 columns over every gridDim.y-th group of rows into chunks[k]. Of the blocks
 * with one c, whichever finishes last adds up their chunks. */
static __global__ void __launch_bounds__(BLOCK) column_sums_kernel(const sum_args a)
{
    __shared__ bool is_last;
    int warp = threadIdx.x / WARP, column = blockIdx.x * WARP + threadIdx.x % WARP;
    int64_t stride = (int64_t)gridDim.y * BLOCK_WARPS * a.width;
    float sum = 0.0f;
    for (int64_t at = (int64_t)(blockIdx.y * BLOCK_WARPS + warp) * a.width + column;
         column < a.width && at < a.count; at += stride)
        sum += a.x[at];
    sum = sum_over_warps(sum);
    volatile float *chunks = a.chunks;
    if (warp == 0 && column < a.width)
        chunks[(int64_t)blockIdx.y * a.width + column] = sum;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0)
        is_last =
            gridDim.y == 1 || atomicInc(a.finished + blockIdx.x, gridDim.y - 1) == gridDim.y - 1;
    __syncthreads();
    if (!is_last)
        return;
    __threadfence();
    sum = 0.0f;
    for (int64_t at = (int64_t)warp * a.columns + column;
         column < a.columns && at < (int64_t)gridDim.y * a.width;
         at += (int64_t)BLOCK_WARPS * a.columns)
        sum += chunks[at];
    sum = sum_over_warps(sum);
    if (warp == 0 && column < a.columns)
        a.sums[column] += sum;
}

static void column_sums(ns_backend *backend, const float *x, int64_t rows, int columns, float *sums)
{
    ns_gpu *gpu = (ns_gpu *)backend;
    /* Narrow rows are read several at a time, to fill a warp. Wide ones fill the GPU unchunked. */
    int width = columns < WARP ? WARP / columns * columns : columns;
    unsigned across = blocks_for(width, WARP),
             chunks = blocks_for(rows * columns / width + 1, ROWS_A_CHUNK);
    chunks = across > MAX_COUNTERS ? 1 : chunks < MAX_CHUNKS ? chunks : MAX_CHUNKS;
    float *partial =
        (float *)ns_gpu_scratch(gpu, NS_SCRATCH_RESULT, (size_t)chunks * width * sizeof(float));
    launch(gpu, column_sums_kernel, dim3(across, chunks), BLOCK,
           sum_args{x, rows * columns, columns, width, sums, partial,
                    (unsigned *)gpu->scratch[NS_SCRATCH_COUNTERS]});
}

void ns_gpu_add_columns(ns_gpu *gpu)
{
    size_t bytes = MAX_COUNTERS * sizeof(unsigned);
    gpu->table.fill(&gpu->table, ns_gpu_scratch(gpu, NS_SCRATCH_COUNTERS, bytes), 0, bytes);
    gpu->table.column_sums = column_sums;
}
