/* Copies in bfloat16 for cuBLAS and cuDNN to read, and the way back from what cuDNN writes. */
#ifndef NS_CUDA_BFLOAT16_H
#define NS_CUDA_BFLOAT16_H

#include "cuda/device.h"

/* Two arrays in bfloat16, valid until the next call. */
typedef struct {
    const uint16_t *a, *b;
} ns_gpu_narrowed;

NS_C_LINKAGE ns_gpu_narrowed ns_gpu_narrow(ns_gpu *gpu, const float *a, int64_t a_count,
                                           const float *b, int64_t b_count);

/* to[count] = from + start[period], repeated. The start may be NULL, or `to` itself. */
NS_C_LINKAGE void ns_gpu_widen(ns_gpu *gpu, const uint16_t *from, const float *start,
                               int64_t period, float *to, int64_t count);

#endif
