/* The EGP pair sums (formulas in kernels/grounding/egp.h). */
#ifndef NS_CUDA_EGP_H
#define NS_CUDA_EGP_H

#include "cuda/device.h"

NS_C_LINKAGE void ns_gpu_add_egp(ns_gpu *gpu);

#endif
