/* cuBLAS: column-major products. */
#include "arithmetic.h"
#include "emulator.h"

#include <algorithm>
#include <cublas_v2.h>

using namespace emulator;

struct cublasContext {
    cudaStream_t stream = nullptr;
    bool tf32 = false;
};

namespace
{

/* The transpose of op(matrix), where op(matrix) is rows × columns. */
struct Operand {
    View transposed;
    size_t bytes;
};

Operand operand(const char *what, const float *data, cublasOperation_t operation, int rows,
                int columns, int leading)
{
    bool plain = operation == CUBLAS_OP_N;
    int stored_rows = plain ? rows : columns, stored_columns = plain ? columns : rows;
    if (leading < std::max(1, stored_rows))
        finding("%s: leading dimension %d for %d rows", what, leading, stored_rows);
    size_t bytes = 0;
    if (rows && columns) {
        bytes = (size_t(leading) * (stored_columns - 1) + stored_rows) * sizeof(float);
        require_device(data, bytes, what);
    }
    return {{const_cast<float *>(data),
             {1, 1, columns, rows},
             {0, 0, plain ? leading : 1, plain ? 1 : leading}},
            bytes};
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
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode)
{
    int kind = mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    handle->tf32 = kind != CUBLAS_DEFAULT_MATH && kind != CUBLAS_PEDANTIC_MATH;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t operation_a,
                           cublasOperation_t operation_b, int m, int n, int k, const float *alpha,
                           const float *a, int lda, const float *b, int ldb, const float *beta,
                           float *c, int ldc)
{
    Lock lock(big_lock);
    if (m < 0 || n < 0 || k < 0)
        finding("cublasSgemm: sizes %d, %d, %d", m, n, k);
    Operand left = operand("cublasSgemm's A", a, operation_a, m, k, lda);
    Operand right = operand("cublasSgemm's B", b, operation_b, k, n, ldb);
    Operand result = operand("cublasSgemm's C", c, CUBLAS_OP_N, m, n, ldc);
    if (overlap(c, result.bytes, a, left.bytes) || overlap(c, result.bytes, b, right.bytes))
        finding("cublasSgemm: C overlaps an input");
    Numerics numerics = {*alpha, *beta, handle->tf32};
    /* Cᵀ = op(B)ᵀ op(A)ᵀ */
    enqueue(handle->stream, "cublasSgemm",
            [=] { gemm(right.transposed, left.transposed, result.transposed, numerics); });
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t operation_a,
                                         cublasOperation_t operation_b, int m, int n, int k,
                                         const float *alpha, const float *a, int lda,
                                         long long stride_a, const float *b, int ldb,
                                         long long stride_b, const float *beta, float *c, int ldc,
                                         long long stride_c, int count)
{
    if (count < 0 || (count > 1 && stride_c < m))
        finding("cublasSgemmStridedBatched: %d results, %lld apart", count, stride_c);
    for (int i = 0; i < count; i++)
        cublasSgemm(handle, operation_a, operation_b, m, n, k, alpha, a + i * stride_a, lda,
                    b + i * stride_b, ldb, beta, c + i * stride_c, ldc);
    return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusString(cublasStatus_t status)
{
    return status == CUBLAS_STATUS_SUCCESS ? "success" : "the library was not initialized";
}
