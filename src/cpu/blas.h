/* OpenBLAS for our own threads, whichever way it was built. */
#ifndef NS_CPU_BLAS_H
#define NS_CPU_BLAS_H

#include <stdbool.h>

/* Call it before so many threads multiply. */
void ns_cpu_start_blas(int threads);

/* cblas_sgemm on row-major matrices, in the calling thread. Threads may call it at once. */
void ns_cpu_sgemm(bool transpose_a, bool transpose_b, int m, int n, int k, float alpha,
                  const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc);

#endif
