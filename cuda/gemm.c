/* GEMM through cuBLAS, whose default math mode is true float32. */
#include <cublas_v2.h>

#include "core/version.h"
#include "cuda/gpu.h"

static void check(cublasStatus_t status, const char *call)
{
    if (status != CUBLAS_STATUS_SUCCESS)
        ns_fatal("%s failed: %s", call, cublasGetStatusString(status));
}

/* cuBLAS is column-major, so it sees each matrix transposed: Cᵀ = Bᵀ Aᵀ. */
static void gpu_gemm(ns_backend *backend, const ns_gemm_args *g)
{
    const float one = 1, beta = g->accumulate ? 1 : 0;
    check(cublasSgemm(((ns_gpu *)backend)->blas, g->transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N,
                      g->transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, g->n, g->m, g->k, &one, g->b,
                      g->transpose_b ? g->k : g->n, g->a, g->transpose_a ? g->m : g->k, &beta, g->c,
                      g->n),
          "cublasSgemm");
}

/* cuBLAS has one stride, which takes the longer side of the batch. */
static void gpu_gemm_batch(ns_backend *backend, const ns_gemm_batch_args *g)
{
    const float zero = 0;
    int inner = g->counts[1] > g->counts[0];
    for (int at = 0; at < g->counts[!inner]; at++) {
        int i = inner ? at : 0, j = inner ? 0 : at;
        check(cublasSgemmStridedBatched(
                  ((ns_gpu *)backend)->blas, g->transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N,
                  g->transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, g->n, g->m, g->k, &g->scale,
                  ns_matrix_at(&g->b, i, j), g->b.lead, g->b.strides[inner],
                  ns_matrix_at(&g->a, i, j), g->a.lead, g->a.strides[inner], &zero,
                  ns_matrix_at(&g->c, i, j), g->c.lead, g->c.strides[inner], g->counts[inner]),
              "cublasSgemmStridedBatched");
    }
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
