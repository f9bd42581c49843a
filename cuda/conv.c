/* The table's convolutions, through cached cuDNN plans. */
#include "core/log.h"
#include "core/memory.h"
#include "core/version.h"
#include "cuda/conv_plan.h"
#include "cuda/gpu.h"

struct ns_gpu_convolutions {
    cudnnHandle_t handle;
    ns_conv_plan *plans;
    int count;
};

static const ns_conv_plan *find_plan(struct ns_gpu_convolutions *cache, ns_conv_problem problem)
{
    for (int i = 0; i < cache->count; i++) {
        if (memcmp(&cache->plans[i].problem, &problem, sizeof problem) == 0)
            return &cache->plans[i];
    }
    NS_GROW(cache->plans, cache->count);
    ns_conv_plan *plan = &cache->plans[cache->count++];
    ns_error err;
    if (ns_conv_plan_build(plan, problem, (ns_conv_target){.handle = cache->handle}, &err) != NS_OK)
        ns_fatal("%s", err.message);
    if (!plan->repeatable)
        ns_log("warning: cuDNN has no deterministic engine for one convolution, so this run will "
               "not repeat bit for bit");
    return plan;
}

static void run_pass(ns_gpu *gpu, const ns_conv_shape *shape, ns_conv_pass pass, const float *x,
                     const float *w, const float *y)
{
    int alignment = ((uintptr_t)x | (uintptr_t)w | (uintptr_t)y) % 16 ? 4 : 16;
    const ns_conv_plan *plan =
        find_plan(gpu->convolutions, (ns_conv_problem){*shape, (int)pass, alignment});
    void *workspace = ns_gpu_scratch(gpu, NS_SCRATCH_WORKSPACE, (size_t)plan->workspace_bytes);
    cudnnBackendDescriptor_t pack = ns_conv_bind(x, w, y, workspace);
    NS_CUDNN(cudnnBackendExecute(gpu->convolutions->handle, plan->plan, pack));
    NS_CUDNN(cudnnBackendDestroyDescriptor(pack));
}

static void gpu_conv(ns_backend *backend, const ns_conv_shape *s, const float *x, const float *w,
                     const float *bias, float *y)
{
    run_pass((ns_gpu *)backend, s, NS_CONV_FORWARD, x, w, y);
    if (bias)
        ns_gpu_add_bias((ns_gpu *)backend, y, (int64_t)s->images * s->out_h * s->out_w * s->out_c,
                        bias, s->out_c);
}

static void gpu_conv_adjoint(ns_backend *backend, const ns_conv_shape *s, const float *y,
                             const float *w, const float *bias, float *x)
{
    run_pass((ns_gpu *)backend, s, NS_CONV_ADJOINT, x, w, y);
    if (bias)
        ns_gpu_add_bias((ns_gpu *)backend, x, (int64_t)s->images * s->in_h * s->in_w * s->in_c,
                        bias, s->in_c);
}

static void gpu_conv_filter_grad(ns_backend *backend, const ns_conv_shape *s, const float *x,
                                 const float *y, float *dw)
{
    ns_gpu *gpu = (ns_gpu *)backend;
    int patch = s->kernel * s->kernel * s->in_c;
    float *own = ns_gpu_scratch(gpu, NS_SCRATCH_RESULT, (size_t)s->out_c * patch * sizeof *own);
    run_pass(gpu, s, NS_CONV_FILTER_GRAD, x, own, y);
    NS_LAUNCH(backend, add, s->out_c, patch, .x = own, .y = dw);
}

void ns_gpu_add_convolutions(ns_gpu *gpu)
{
    gpu->convolutions = NS_NEW(struct ns_gpu_convolutions, 1);
    NS_CUDNN(cudnnCreate(&gpu->convolutions->handle));
    NS_CUDNN(cudnnSetStream(gpu->convolutions->handle, gpu->stream));
    int version = (int)cudnnGetVersion();
    ns_note_library("cudnn", "%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
    gpu->table.conv = gpu_conv;
    gpu->table.conv_adjoint = gpu_conv_adjoint;
    gpu->table.conv_filter_grad = gpu_conv_filter_grad;
}

void ns_gpu_drop_convolutions(ns_gpu *gpu)
{
    struct ns_gpu_convolutions *cache = gpu->convolutions;
    for (int i = 0; i < cache->count; i++)
        ns_conv_plan_free(&cache->plans[i]);
    NS_CUDNN(cudnnDestroy(cache->handle));
    free(cache->plans);
    free(cache);
}
