/* The search for nearest neighbours. */
#ifndef NS_CUDA_NEAREST_H
#define NS_CUDA_NEAREST_H

#include "cuda/device.h"

NS_C_LINKAGE void ns_gpu_add_nearest(ns_gpu *gpu);

#endif
