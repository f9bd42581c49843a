/* The CUDA back end's state, shared by its files. All its work goes into one stream. */
#ifndef NS_CUDA_GPU_H
#define NS_CUDA_GPU_H

#include <cuda_runtime_api.h>
#include <math.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "backend/backend.h"
#include "core/error.h"

/* Pinned memory that uploads pass through. While the device reads one half, the host fills the
 * other. */
typedef struct {
    char *halves[2];
    cudaEvent_t drained[2];
    int current;
    size_t used;
} ns_gpu_staging;

typedef enum {
    NS_SCRATCH_WORKSPACE,
    NS_SCRATCH_RESULT,
    NS_SCRATCH_OPERANDS,
    NS_SCRATCH_BLAS,
    NS_SCRATCH_COUNTERS,
    NS_SCRATCHES
} ns_gpu_scratch_slot;

typedef struct {
    ns_backend table;
    cudaStream_t stream;
    ns_gpu_staging staging;
    void *scratch[NS_SCRATCHES];
    size_t scratch_bytes[NS_SCRATCHES];
    struct cublasContext *blas;
    struct ns_gpu_convolutions *convolutions;
    struct ns_gpu_timers *timers;
    struct ns_gpu_graphs *graphs; /* NULL unless they are on */

    /* If set, waits poll and call this with the seconds waited; it ends the job if it must. */
    void (*watch)(void *watcher, double waited);
    void *watcher;
} ns_gpu;

int ns_gpu_count(ns_error *why);
void ns_gpu_bus_id(int ordinal, char *id);
ns_backend *ns_gpu_open(int ordinal, int threads);

/* Fatal unless the call succeeds. */
#define NS_CUDA(call) ns_cuda_check(call, #call)
void ns_cuda_check(cudaError_t code, const char *call);

void ns_gpu_wait_for(ns_gpu *gpu, cudaEvent_t event);

/* Device memory that is valid until the slot is asked for again. */
void *ns_gpu_scratch(ns_gpu *gpu, ns_gpu_scratch_slot slot, size_t bytes);

/* y[count] += bias[channels], repeated. */
void ns_gpu_add_bias(ns_gpu *gpu, float *y, int64_t count, const float *bias, int channels);

/* Two arrays in bfloat16, valid until the next call. */
typedef struct {
    const uint16_t *a, *b;
} ns_gpu_narrowed;

ns_gpu_narrowed ns_gpu_narrow(ns_gpu *gpu, const float *a, int64_t a_count, const float *b,
                              int64_t b_count);

/* to[count] = from + start[period], repeated. The start may be NULL, or `to` itself. */
void ns_gpu_widen(ns_gpu *gpu, const uint16_t *from, const float *start, int64_t period, float *to,
                  int64_t count);

/* Sends the calls that graphs have held back. Whatever uses the stream by itself does this first.
 */
void ns_gpu_flush(ns_gpu *gpu);
/* For when memory that graphs may use is freed. */
void ns_gpu_forget_graphs(ns_gpu *gpu);

void ns_gpu_set_gemm_mode(ns_gpu *gpu);

/* Each file fills in its entries of the table, and undoes what that took. */
void ns_gpu_add_memory(ns_gpu *gpu);
void ns_gpu_drop_memory(ns_gpu *gpu);
void ns_gpu_add_timers(ns_gpu *gpu);
void ns_gpu_drop_timers(ns_gpu *gpu);
void ns_gpu_add_gemm(ns_gpu *gpu);
void ns_gpu_drop_gemm(ns_gpu *gpu);
void ns_gpu_add_convolutions(ns_gpu *gpu);
void ns_gpu_drop_convolutions(ns_gpu *gpu);
void ns_gpu_add_graphs(ns_gpu *gpu);
void ns_gpu_drop_graphs(ns_gpu *gpu);
void ns_gpu_add_cells(ns_gpu *gpu);
void ns_gpu_add_columns(ns_gpu *gpu);
void ns_gpu_add_pairs(ns_gpu *gpu);
void ns_gpu_add_nearest(ns_gpu *gpu);

#ifdef __cplusplus
}
#endif

#endif
