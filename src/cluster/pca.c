#include "cluster/pca.h"

#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

#define ITERATIONS 6
#define JACOBI_SWEEPS 10
/* Of a vector's length. Less than this is left of it by rounding alone. */
#define DEPENDENT 1e-5

static double dot(const float *a, const float *b, int dims)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int d = 0; d < dims; d++)
        sum += (double)a[d] * b[d];
    return sum;
}

/* Gram-Schmidt, twice for each row. One that depends on those before it becomes 0. */
static void orthonormalise(float *rows, int count, int dims)
{
    for (int64_t i = 0; i < count; i++) {
        float *row = rows + i * dims;
        double before = sqrt(dot(row, row, dims));
        for (int64_t j = 0; j < 2 * i; j++) {
            const float *other = rows + j % i * dims;
            float along = (float)dot(row, other, dims);
            for (int d = 0; d < dims; d++)
                row[d] -= along * other[d];
        }
        double after = sqrt(dot(row, row, dims));
        float scale = after > DEPENDENT * before ? (float)(1 / after) : 0;
        for (int d = 0; d < dims; d++)
            row[d] *= scale;
    }
}

static void rotate(double *a, double *b, int count, int64_t stride, double angle)
{
    double c = cos(angle), s = sin(angle);
    for (int64_t at = 0; at < count * stride; at += stride) {
        double first = a[at];
        a[at] = c * first + s * b[at];
        b[at] = c * b[at] - s * first;
    }
}

/* Jacobi's method: m[n][n] becomes diagonal, and the rows of vectors[n][n] its eigenvectors. */
static void diagonalise(double *m, double *vectors, int64_t n)
{
    for (int64_t i = 0; i < n; i++)
        vectors[i * n + i] = 1;
    for (int sweep = 0; sweep < JACOBI_SWEEPS; sweep++) {
        for (int64_t i = 0; i < n; i++) {
            for (int64_t j = i + 1; j < n; j++) {
                /* This angle also puts the larger eigenvalue first. */
                double angle = 0.5 * atan2(2 * m[i * n + j], m[i * n + i] - m[j * n + j]);
                rotate(m + i * n, m + j * n, (int)n, 1, angle);
                rotate(m + i, m + j, (int)n, n, angle);
                rotate(vectors + i * n, vectors + j * n, (int)n, 1, angle);
            }
        }
    }
}

/* Turns the basis so that the covariance within it, basis · imagesᵀ / points, is diagonal. */
static void take_ritz_vectors(const float *basis, const float *images, int points, int dims,
                              int64_t count, float *axes, double *variances)
{
    double *m = NS_NEW(double, count *count), *vectors = NS_NEW(double, count *count);
    for (int64_t i = 0; i < count; i++) {
        for (int64_t j = 0; j <= i; j++)
            m[i * count + j] = m[j * count + i] =
                dot(basis + i * dims, images + j * dims, dims) / points;
    }
    diagonalise(m, vectors, count);
    memset(axes, 0, (size_t)count * dims * sizeof *axes);
    for (int64_t i = 0; i < count; i++) {
        variances[i] = fmax(0, m[i * count + i]);
        for (int64_t j = 0; j < count; j++) {
            for (int d = 0; d < dims; d++)
                axes[i * dims + d] += (float)vectors[i * count + j] * basis[j * dims + d];
        }
    }
    free(m);
    free(vectors);
}

void ns_principal_axes(ns_backend *backend, const float *x, int points, int dims, int count,
                       uint64_t key, float *axes, double *variances)
{
    int64_t size = (int64_t)count * dims;
    size_t bytes = (size_t)size * sizeof(float);
    float *basis = NS_NEW(float, size), *images = NS_NEW(float, size);
    ns_random random = {key, 0};
    for (int64_t at = 0; at < size; at++)
        images[at] = ns_random_normal(&random);
    ns_arena memory = ns_device_arena(backend);
    const float *data = ns_device_copy(&memory, x, (size_t)points * dims * sizeof *x);
    float *rows = ns_arena_take(&memory, bytes);
    float *along = ns_arena_take(&memory, (size_t)points * count * sizeof *along);
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        orthonormalise(memcpy(basis, images, bytes), count, dims);
        backend->upload(backend, rows, basis, bytes);
        backend->gemm(backend, &(ns_gemm_args){points, count, dims, .transpose_b = true, .a = data,
                                               .b = rows, .c = along});
        backend->gemm(backend, &(ns_gemm_args){count, dims, points, .transpose_a = true, .a = along,
                                               .b = data, .c = rows});
        backend->download(backend, images, rows, bytes);
    }
    take_ritz_vectors(basis, images, points, dims, count, axes, variances);
    ns_arena_free(&memory);
    free(basis);
    free(images);
}
