/* Replays training steps as CUDA graphs. */
#ifndef NS_CUDA_GRAPHS_H
#define NS_CUDA_GRAPHS_H

#include "cuda/device.h"

void ns_gpu_add_graphs(ns_gpu *gpu);
void ns_gpu_drop_graphs(ns_gpu *gpu);

/* Sends the calls that were recorded. Whatever uses the stream by itself does this first. */
void ns_gpu_flush(ns_gpu *gpu);

/* For when memory that graphs may use is freed. */
void ns_gpu_forget_graphs(ns_gpu *gpu);

#endif
