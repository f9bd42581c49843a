/* A bias's two directions: adding it to every row, and summing the rows. The sums have a fixed
 * order, so they repeat bit for bit. */
#ifndef NS_CUDA_COLUMNS_H
#define NS_CUDA_COLUMNS_H

#include "cuda/device.h"

NS_C_LINKAGE void ns_gpu_add_columns(ns_gpu *gpu);

/* y[count] += bias[channels], repeated. */
NS_C_LINKAGE void ns_gpu_add_bias(ns_gpu *gpu, float *y, int64_t count, const float *bias,
                                  int channels);

#endif
