/* cuBLAS: column-major products. */
#include "arithmetic.h"
#include "emulator.h"

#include <algorithm>
#include <cublas_v2.h>
#include <vector>

using namespace emulator;

struct cublasContext {
    cudaStream_t stream = nullptr;
    bool tf32 = false, has_workspace = false;
};

namespace
{

/* The transpose of op(matrix), where op(matrix) is rows × columns. */
struct Operand {
    View transposed;
    size_t bytes;
};

Operand operand(const char *what, const void *data, cublasOperation_t operation, int rows,
                int columns, int leading, bool bfloat16)
{
    bool plain = operation == CUBLAS_OP_N;
    int stored_rows = plain ? rows : columns, stored_columns = plain ? columns : rows;
    if (leading < std::max(1, stored_rows))
        finding("%s: leading dimension %d for %d rows", what, leading, stored_rows);
    size_t bytes = 0;
    if (rows && columns) {
        bytes =
            (size_t(leading) * (stored_columns - 1) + stored_rows) * (bfloat16 ? 2 : sizeof(float));
        require_device(data, bytes, what);
    }
    return {{const_cast<void *>(data),
             {1, 1, columns, rows},
             {0, 0, plain ? leading : 1, plain ? 1 : leading},
             bfloat16},
            bytes};
}

struct Product {
    cublasOperation_t operation_a, operation_b;
    int m, n, k;
    const void *a;
    int lda;
    const void *b;
    int ldb;
    void *c;
    int ldc;
    Numerics numerics;
    bool bfloat16; /* A and B */
};

std::function<void()> prepare(cublasHandle_t handle, const Product &p)
{
    if (p.m < 0 || p.n < 0 || p.k < 0)
        finding("cuBLAS: sizes %d, %d, %d", p.m, p.n, p.k);
    if (is_capturing() && !handle->has_workspace)
        finding("cuBLAS: a captured product without cublasSetWorkspace allocates in the graph");
    Operand left = operand("cuBLAS's A", p.a, p.operation_a, p.m, p.k, p.lda, p.bfloat16);
    Operand right = operand("cuBLAS's B", p.b, p.operation_b, p.k, p.n, p.ldb, p.bfloat16);
    Operand result = operand("cuBLAS's C", p.c, CUBLAS_OP_N, p.m, p.n, p.ldc, false);
    if (overlap(p.c, result.bytes, p.a, left.bytes) || overlap(p.c, result.bytes, p.b, right.bytes))
        finding("cuBLAS: C overlaps an input");
    /* Cᵀ = op(B)ᵀ op(A)ᵀ */
    return [=] { gemm(right.transposed, left.transposed, result.transposed, p.numerics); };
}

} // namespace

cublasStatus_t cublasCreate(cublasHandle_t *out)
{
    int devices;
    if (cudaGetDeviceCount(&devices) != cudaSuccess)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *out = new cublasContext;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    Lock lock(big_lock);
    wait_for_device();
    delete handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetVersion(cublasHandle_t, int *version)
{
    *version = CUBLAS_VERSION;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream)
{
    handle->stream = stream;
    handle->has_workspace = false;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode)
{
    int kind = mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    handle->tf32 = kind != CUBLAS_DEFAULT_MATH && kind != CUBLAS_PEDANTIC_MATH;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t bytes)
{
    Lock lock(big_lock);
    require_device(workspace, bytes, "cublasSetWorkspace");
    handle->has_workspace = true;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t operation_a,
                           cublasOperation_t operation_b, int m, int n, int k, const float *alpha,
                           const float *a, int lda, const float *b, int ldb, const float *beta,
                           float *c, int ldc)
{
    return cublasSgemmStridedBatched(handle, operation_a, operation_b, m, n, k, alpha, a, lda, 0, b,
                                     ldb, 0, beta, c, ldc, 0, 1);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t operation_a,
                            cublasOperation_t operation_b, int m, int n, int k, const void *alpha,
                            const void *a, cudaDataType a_type, int lda, const void *b,
                            cudaDataType b_type, int ldb, const void *beta, void *c,
                            cudaDataType c_type, int ldc, cublasComputeType_t compute,
                            cublasGemmAlgo_t)
{
    Lock lock(big_lock);
    if (a_type != CUDA_R_16BF || b_type != a_type || c_type != CUDA_R_32F ||
        compute != CUBLAS_COMPUTE_32F)
        finding("cublasGemmEx: only BF16 inputs with an FP32 result are modelled");
    Numerics numerics = {*static_cast<const float *>(alpha), *static_cast<const float *>(beta),
                         false};
    enqueue(handle->stream, "cublasGemmEx",
            prepare(handle,
                    {operation_a, operation_b, m, n, k, a, lda, b, ldb, c, ldc, numerics, true}));
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t operation_a,
                                         cublasOperation_t operation_b, int m, int n, int k,
                                         const float *alpha, const float *a, int lda,
                                         long long stride_a, const float *b, int ldb,
                                         long long stride_b, const float *beta, float *c, int ldc,
                                         long long stride_c, int count)
{
    Lock lock(big_lock);
    if (count < 0 || (count > 1 && stride_c < m))
        finding("cublasSgemmStridedBatched: %d results, %lld apart", count, stride_c);
    std::vector<std::function<void()>> products(count);
    for (int i = 0; i < count; i++)
        products[i] = prepare(handle, {operation_a,
                                       operation_b,
                                       m,
                                       n,
                                       k,
                                       a + i * stride_a,
                                       lda,
                                       b + i * stride_b,
                                       ldb,
                                       c + i * stride_c,
                                       ldc,
                                       {*alpha, *beta, handle->tf32},
                                       false});
    enqueue(handle->stream, "cublasSgemm", [=] {
        for (const auto &product : products)
            product();
    });
    return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusString(cublasStatus_t status)
{
    return status == CUBLAS_STATUS_SUCCESS ? "success" : "the library was not initialized";
}
