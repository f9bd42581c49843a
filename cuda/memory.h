/* Device memory, copies and waits. */
#ifndef NS_CUDA_MEMORY_H
#define NS_CUDA_MEMORY_H

#include "cuda/device.h"

void ns_gpu_add_memory(ns_gpu *gpu);
void ns_gpu_drop_memory(ns_gpu *gpu);

/* Device memory that is valid until the slot is asked for again. */
NS_C_LINKAGE void *ns_gpu_scratch(ns_gpu *gpu, ns_gpu_scratch_slot slot, size_t bytes);

#endif
