/* The back end's timers: events in the stream, read long after they have passed. */
#ifndef NS_CUDA_TIMERS_H
#define NS_CUDA_TIMERS_H

#include "cuda/device.h"

void ns_gpu_add_timers(ns_gpu *gpu);
void ns_gpu_drop_timers(ns_gpu *gpu);

#endif
