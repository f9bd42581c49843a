/* The table's convolutions, through cached cuDNN plans. */
#ifndef NS_CUDA_CONV_H
#define NS_CUDA_CONV_H

#include "cuda/device.h"

void ns_gpu_add_convolutions(ns_gpu *gpu);
void ns_gpu_drop_convolutions(ns_gpu *gpu);

#endif
