/* Preloaded, it makes OpenBLAS a build for $BLAS_CALLERS callers at once, of which 1 is the serial
 * one. It prints the most that there were. */
#include <cblas.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int most;

static void count_callers(int change)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int callers;
    pthread_mutex_lock(&lock);
    callers += change;
    most = callers > most ? callers : most;
    pthread_mutex_unlock(&lock);
}

int openblas_get_parallel(void)
{
    const char *allowed = getenv("BLAS_CALLERS");
    return !allowed || strcmp(allowed, "1") == 0 ? OPENBLAS_SEQUENTIAL : OPENBLAS_THREAD;
}

char *openblas_get_config(void)
{
    static char config[64];
    snprintf(config, sizeof config, "OpenBLAS MAX_THREADS=%s", getenv("BLAS_CALLERS"));
    return openblas_get_parallel() == OPENBLAS_SEQUENTIAL ? "OpenBLAS SINGLE_THREADED" : config;
}

void cblas_sgemm(enum CBLAS_ORDER order, enum CBLAS_TRANSPOSE transa, enum CBLAS_TRANSPOSE transb,
                 blasint m, blasint n, blasint k, float alpha, const float *a, blasint lda,
                 const float *b, blasint ldb, float beta, float *c, blasint ldc)
{
    count_callers(1);
    usleep(2000); /* lets the others in, even on one core */
    __typeof__(cblas_sgemm) *real = dlsym(RTLD_NEXT, "cblas_sgemm");
    real(order, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    count_callers(-1);
}

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "most BLAS callers: %d\n", most);
}
