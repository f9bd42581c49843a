/* A bias's two directions: adding it to every row, and summing the rows. The sums use no atomics,
 * so they repeat bit for bit. */
#include "cuda/launch.cuh"

constexpr int MOST_CHUNKS = 128;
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
    int width; /* of a row as it is read */
    float *sums;
};

/* Block (c, k) sums 32 columns over every gridDim.y-th group of rows into sums[k][width]. */
static __global__ void __launch_bounds__(BLOCK) sum_chunks_kernel(const sum_args a)
{
    __shared__ float partial[BLOCK_WARPS][WARP];
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, column = blockIdx.x * WARP + lane;
    int64_t stride = (int64_t)gridDim.y * BLOCK_WARPS * a.width;
    float sum = 0.0f;
    if (column < a.width) {
        for (int64_t at = (int64_t)(blockIdx.y * BLOCK_WARPS + warp) * a.width + column;
             at < a.count; at += stride)
            sum += a.x[at];
    }
    partial[warp][lane] = sum;
    __syncthreads();
    if (warp > 0 || column >= a.width)
        return;
    for (int other = 1; other < BLOCK_WARPS; other++)
        sum += partial[other][lane];
    a.sums[(int64_t)blockIdx.y * a.width + column] = sum;
}

/* One warp a column adds it to sums[width]. */
static __global__ void __launch_bounds__(WARP) sum_columns_kernel(const sum_args a)
{
    float sum = 0.0f;
    for (int64_t at = (int64_t)threadIdx.x * a.width + blockIdx.x; at < a.count;
         at += (int64_t)WARP * a.width)
        sum += a.x[at];
    sum = warp_sum(sum);
    if (threadIdx.x == 0)
        a.sums[blockIdx.x] += sum;
}

static void column_sums(ns_backend *backend, const float *x, int64_t rows, int columns, float *sums)
{
    ns_gpu *gpu = (ns_gpu *)backend;
    int64_t count = rows * columns;
    if (rows > 8 * WARP) {
        /* Narrow rows are read several at a time, to fill a warp. */
        int width = columns < WARP ? WARP / columns * columns : columns;
        unsigned chunks = blocks_for(count / width, ROWS_A_CHUNK);
        chunks = chunks < MOST_CHUNKS ? chunks : MOST_CHUNKS;
        size_t bytes = (size_t)chunks * width * sizeof(float);
        float *partial = (float *)ns_gpu_scratch(gpu, NS_SCRATCH_RESULT, bytes);
        launch(gpu, sum_chunks_kernel, dim3(blocks_for(width, WARP), chunks), BLOCK,
               sum_args{x, count, width, partial});
        x = partial;
        count = (int64_t)chunks * width;
    }
    launch(gpu, sum_columns_kernel, columns, WARP, sum_args{x, count, columns, sums});
}

void ns_gpu_add_columns(ns_gpu *gpu)
{
    gpu->table.column_sums = column_sums;
}
