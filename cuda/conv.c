#include "cuda/conv.h"

#include "core/log.h"
#include "core/memory.h"
#include "core/version.h"
#include "cuda/bfloat16.h"
#include "cuda/columns.h"
#include "cuda/conv_plan.h"
#include "cuda/memory.h"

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

static void execute(ns_gpu *gpu, const ns_conv_shape *shape, ns_conv_pass pass, const void *x,
                    const void *w, const void *y)
{
    int alignment = ((uintptr_t)x | (uintptr_t)w | (uintptr_t)y) % 16 ? 4 : 16;
    const ns_conv_plan *plan =
        find_plan(gpu->convolutions,
                  (ns_conv_problem){*shape, (int)pass, alignment, (int)gpu->table.mode.precision});
    void *workspace = ns_gpu_scratch(gpu, NS_SCRATCH_WORKSPACE, (size_t)plan->workspace_bytes);
    cudnnBackendDescriptor_t pack = ns_conv_bind(x, w, y, workspace);
    NS_CUDNN(cudnnBackendExecute(gpu->convolutions->handle, plan->plan, pack));
    NS_CUDNN(cudnnBackendDestroyDescriptor(pack));
}

/* Writes one of arrays = {x, w, y} from the other two, plus start[period] if there is one. */
static void run_pass(ns_backend *backend, const ns_conv_shape *s, ns_conv_pass pass,
                     const void **arrays, const float *start, int period)
{
    ns_gpu *gpu = (ns_gpu *)backend;
    int64_t counts[] = {(int64_t)s->images * s->in_h * s->in_w * s->in_c,
                        (int64_t)s->out_c * s->kernel * s->kernel * s->in_c,
                        (int64_t)s->images * s->out_h * s->out_w * s->out_c};
    int out = pass == NS_CONV_FORWARD ? 2 : pass == NS_CONV_ADJOINT ? 0 : 1;
    int a = (out + 1) % 3, b = (out + 2) % 3;
    float *result = (float *)arrays[out];
    bool narrow = backend->mode.precision == NS_BF16, accumulates = start == result;
    if (narrow) {
        ns_gpu_narrowed inputs = ns_gpu_narrow(gpu, arrays[a], counts[a], arrays[b], counts[b]);
        arrays[a] = inputs.a;
        arrays[b] = inputs.b;
    }
    if (narrow || accumulates)
        arrays[out] = ns_gpu_scratch(gpu, NS_SCRATCH_RESULT,
                                     (size_t)counts[out] * (narrow ? 2 : sizeof *result));
    execute(gpu, s, pass, arrays[0], arrays[1], arrays[2]);
    if (narrow)
        ns_gpu_widen(gpu, arrays[out], start, period, result, counts[out]);
    else if (start)
        ns_gpu_add_bias(gpu, result, counts[out], accumulates ? arrays[out] : start, period);
}

static void gpu_conv(ns_backend *backend, const ns_conv_shape *s, const float *x, const float *w,
                     const float *bias, float *y)
{
    run_pass(backend, s, NS_CONV_FORWARD, (const void *[]){x, w, y}, bias, s->out_c);
}

static void gpu_conv_adjoint(ns_backend *backend, const ns_conv_shape *s, const float *y,
                             const float *w, const float *bias, float *x)
{
    run_pass(backend, s, NS_CONV_ADJOINT, (const void *[]){x, w, y}, bias, s->in_c);
}

static void gpu_conv_filter_grad(ns_backend *backend, const ns_conv_shape *s, const float *x,
                                 const float *y, float *dw)
{
    run_pass(backend, s, NS_CONV_FILTER_GRAD, (const void *[]){x, dw, y}, dw,
             s->out_c * s->kernel * s->kernel * s->in_c);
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
