#include "cluster/orthonormal.h"

#include <math.h>

double ns_inner_product(const double *a, const double *b, int64_t count)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

bool ns_orthonormalise(double *columns, int64_t rank, int64_t fitted, int64_t count, double least)
{
    double *x = columns + rank * count;
    for (const double *axis = columns; axis < x; axis += count) {
        double along = ns_inner_product(x, axis, fitted);
        for (int64_t i = 0; i < count; i++)
            x[i] -= along * axis[i];
    }
    double squares = ns_inner_product(x, x, fitted);
    if (squares <= least)
        return false;
    for (int64_t i = 0; i < count; i++)
        x[i] /= sqrt(squares);
    return true;
}
