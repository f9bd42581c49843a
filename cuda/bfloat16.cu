#include "cuda/bfloat16.h"

#include "cuda/launch.cuh"
#include "cuda/memory.h"

struct narrow_args {
    const float *from[2];
    uint16_t *to[2];
    int64_t counts[2];
};

/* To nearest, ties to even. A NaN stays one. */
static __device__ __forceinline__ uint16_t narrowed(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)(isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static __global__ void __launch_bounds__(BLOCK) narrow_kernel(const narrow_args a)
{
    int64_t at = (int64_t)blockIdx.x * BLOCK + threadIdx.x;
    if (at < a.counts[0])
        a.to[0][at] = narrowed(a.from[0][at]);
    if (at < a.counts[1])
        a.to[1][at] = narrowed(a.from[1][at]);
}

ns_gpu_narrowed ns_gpu_narrow(ns_gpu *gpu, const float *a, int64_t a_count, const float *b,
                              int64_t b_count)
{
    int64_t b_first = (a_count + 127) / 128 * 128;
    uint16_t *to = (uint16_t *)ns_gpu_scratch(gpu, NS_SCRATCH_OPERANDS,
                                              (size_t)(b_first + b_count) * sizeof(uint16_t));
    launch(gpu, narrow_kernel, blocks_for(a_count > b_count ? a_count : b_count, BLOCK), BLOCK,
           narrow_args{{a, b}, {to, to + b_first}, {a_count, b_count}});
    return {to, to + b_first};
}

struct widen_args {
    const uint16_t *from;
    const float *start;
    float *to;
    int64_t count, period;
};

static __global__ void __launch_bounds__(BLOCK) widen_kernel(const widen_args a)
{
    int64_t at = (int64_t)blockIdx.x * BLOCK + threadIdx.x;
    if (at >= a.count)
        return;
    uint32_t bits = (uint32_t)a.from[at] << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    a.to[at] = value + (a.start ? a.start[at % a.period] : 0.0f);
}

void ns_gpu_widen(ns_gpu *gpu, const uint16_t *from, const float *start, int64_t period, float *to,
                  int64_t count)
{
    launch(gpu, widen_kernel, blocks_for(count, BLOCK), BLOCK,
           widen_args{from, start, to, count, period});
}
