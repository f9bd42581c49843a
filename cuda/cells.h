/* The single-source kernels, with a thread or a warp for each cell. */
#ifndef NS_CUDA_CELLS_H
#define NS_CUDA_CELLS_H

#include "cuda/device.h"

NS_C_LINKAGE void ns_gpu_add_cells(ns_gpu *gpu);

#endif
