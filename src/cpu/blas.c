#include "cpu/blas.h"

#include <cblas.h>
#include <limits.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

static bool take_turns;
static sem_t places;

/* Each call takes a buffer from one pool. A serial build guards it only with USE_LOCKING, which it
 * does not report. The others have buffers for MAX_THREADS callers beside their own threads. */
static int max_callers(void)
{
    if (openblas_get_parallel() == OPENBLAS_SEQUENTIAL)
        return 1;
    const char *limit = strstr(openblas_get_config(), "MAX_THREADS=");
    return limit ? (int)strtol(strchr(limit, '=') + 1, NULL, 10) : INT_MAX;
}

void ns_cpu_start_blas(int threads)
{
    openblas_set_num_threads(1);
    int most = max_callers();
    if (threads > most && !take_turns) {
        sem_init(&places, 0, (unsigned)most);
        take_turns = true;
    }
}

void ns_cpu_sgemm(bool transpose_a, bool transpose_b, int m, int n, int k, float alpha,
                  const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc)
{
    while (take_turns && sem_wait(&places))
        continue; /* a signal interrupted it */
    cblas_sgemm(CblasRowMajor, transpose_a ? CblasTrans : CblasNoTrans,
                transpose_b ? CblasTrans : CblasNoTrans, m, n, k, alpha, a, lda, b, ldb, beta, c,
                ldc);
    if (take_turns)
        sem_post(&places);
}
