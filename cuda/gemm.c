#include "cuda/gemm.h"

#include <cublas_v2.h>

#include "core/version.h"
#include "cuda/bfloat16.h"
#include "cuda/memory.h"

/* What NVIDIA advises for Hopper. */
#define WORKSPACE_BYTES ((size_t)32 << 20)

static void check(cublasStatus_t status, const char *call)
{
    if (status != CUBLAS_STATUS_SUCCESS)
        ns_fatal("%s failed: %s", call, cublasGetStatusString(status));
}

static cublasOperation_t operation(bool transposed)
{
    return transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/* cuBLAS is column-major, so it sees each matrix transposed: Cᵀ = Bᵀ Aᵀ. */
static void gpu_gemm(ns_backend *backend, const ns_gemm_args *g)
{
    ns_gpu *gpu = (ns_gpu *)backend;
    const float one = 1, beta = g->accumulate ? 1 : 0;
    int a_lead = g->transpose_a ? g->m : g->k, b_lead = g->transpose_b ? g->k : g->n;
    if (backend->mode.precision != NS_BF16) {
        check(cublasSgemm(gpu->blas, operation(g->transpose_b), operation(g->transpose_a), g->n,
                          g->m, g->k, &one, g->b, b_lead, g->a, a_lead, &beta, g->c, g->n),
              "cublasSgemm");
        return;
    }
    ns_gpu_narrowed narrow =
        ns_gpu_narrow(gpu, g->a, (int64_t)g->m * g->k, g->b, (int64_t)g->k * g->n);
    check(cublasGemmEx(gpu->blas, operation(g->transpose_b), operation(g->transpose_a), g->n, g->m,
                       g->k, &one, narrow.b, CUDA_R_16BF, b_lead, narrow.a, CUDA_R_16BF, a_lead,
                       &beta, g->c, CUDA_R_32F, g->n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
          "cublasGemmEx");
}

/* cuBLAS has one stride, which takes the longer side of the batch. Beside bfloat16 these use TF32:
 * attention's products are too thin to repay a narrow copy. */
static void gpu_gemm_batch(ns_backend *backend, const ns_gemm_batch_args *g)
{
    const float zero = 0;
    int inner = g->counts[1] > g->counts[0];
    for (int at = 0; at < g->counts[!inner]; at++) {
        int i = inner ? at : 0, j = inner ? 0 : at;
        check(cublasSgemmStridedBatched(((ns_gpu *)backend)->blas, operation(g->transpose_b),
                                        operation(g->transpose_a), g->n, g->m, g->k, &g->scale,
                                        ns_matrix_at(&g->b, i, j), g->b.lead, g->b.strides[inner],
                                        ns_matrix_at(&g->a, i, j), g->a.lead, g->a.strides[inner],
                                        &zero, ns_matrix_at(&g->c, i, j), g->c.lead,
                                        g->c.strides[inner], g->counts[inner]),
              "cublasSgemmStridedBatched");
    }
}

/* Without a workspace of its own, cuBLAS would allocate inside a graph. */
void ns_gpu_set_gemm_mode(ns_gpu *gpu)
{
    ns_gpu_mode mode = gpu->table.mode;
    check(cublasSetMathMode(gpu->blas, mode.precision == NS_FP32 ? CUBLAS_DEFAULT_MATH
                                                                 : CUBLAS_TF32_TENSOR_OP_MATH),
          "cublasSetMathMode");
    if (mode.graphs)
        check(cublasSetWorkspace(gpu->blas, ns_gpu_scratch(gpu, NS_SCRATCH_BLAS, WORKSPACE_BYTES),
                                 WORKSPACE_BYTES),
              "cublasSetWorkspace");
}

void ns_gpu_add_gemm(ns_gpu *gpu)
{
    check(cublasCreate(&gpu->blas), "cublasCreate");
    check(cublasSetStream(gpu->blas, gpu->stream), "cublasSetStream");
    int version;
    check(cublasGetVersion(gpu->blas, &version), "cublasGetVersion");
    ns_note_library("cublas", "%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
    gpu->table.gemm = gpu_gemm;
    gpu->table.gemm_batch = gpu_gemm_batch;
}

void ns_gpu_drop_gemm(ns_gpu *gpu)
{
    check(cublasDestroy(gpu->blas), "cublasDestroy");
}
