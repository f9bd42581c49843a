#include "cuda/device.h"

#include <sched.h>

#include "core/log.h"

void ns_cuda_check(cudaError_t code, const char *call)
{
    if (code == cudaSuccess)
        return;
    bool not_built =
        code == cudaErrorNoKernelImageForDevice || code == cudaErrorUnsupportedPtxVersion;
    ns_fatal("%.*s failed: %s%s", (int)strcspn(call, "("), call, cudaGetErrorString(code),
             not_built ? "; build with this GPU's architecture in CUDA_ARCHS" : "");
}

/* With NCCL a blocking call might never return, so then it polls. */
void ns_gpu_wait_for(ns_gpu *gpu, cudaEvent_t event)
{
    cudaError_t code;
    if (gpu->watch) {
        double started = ns_now();
        while ((code = event ? cudaEventQuery(event) : cudaStreamQuery(gpu->stream)) ==
               cudaErrorNotReady) {
            gpu->watch(gpu->watcher, ns_now() - started);
            sched_yield();
        }
    } else {
        code = event ? cudaEventSynchronize(event) : cudaStreamSynchronize(gpu->stream);
    }
    ns_cuda_check(code, "queued GPU work");
}
