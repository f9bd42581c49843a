/* Preloaded, it makes OpenBLAS a build for $BLAS_CALLERS callers at once, of which 1 is the serial
 * one. It prints the most that there were. */
#include <cblas.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static atomic_int callers, most;

int openblas_get_parallel(void)
{
    return strcmp(getenv("BLAS_CALLERS"), "1") == 0 ? OPENBLAS_SEQUENTIAL : OPENBLAS_THREAD;
}

char *openblas_get_config(void)
{
    static char config[64];
    snprintf(config, sizeof config, "OpenBLAS MAX_THREADS=%s", getenv("BLAS_CALLERS"));
    return openblas_get_parallel() == OPENBLAS_SEQUENTIAL ? "OpenBLAS SINGLE_THREADED" : config;
}

void cblas_sgemm(enum CBLAS_ORDER order, enum CBLAS_TRANSPOSE transpose_a,
                 enum CBLAS_TRANSPOSE transpose_b, blasint m, blasint n, blasint k, float alpha,
                 const float *a, blasint lda, const float *b, blasint ldb, float beta, float *c,
                 blasint ldc)
{
    int now = ++callers, seen = most;
    while (now > seen && !atomic_compare_exchange_weak(&most, &seen, now))
        continue;
    usleep(100); /* lets the others in, even on one core */
    __typeof__(cblas_sgemm) *real = dlsym(RTLD_NEXT, "cblas_sgemm");
    real(order, transpose_a, transpose_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    callers--;
}

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "most BLAS callers: %d\n", most);
}
