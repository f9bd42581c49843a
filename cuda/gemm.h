/* GEMM through cuBLAS, whose default math mode is true float32. */
#ifndef NS_CUDA_GEMM_H
#define NS_CUDA_GEMM_H

#include "cuda/device.h"

void ns_gpu_add_gemm(ns_gpu *gpu);
void ns_gpu_drop_gemm(ns_gpu *gpu);

/* Applies table.mode. */
void ns_gpu_set_gemm_mode(ns_gpu *gpu);

#endif
