/* The CPU back end: OpenBLAS, SIMD kernels chosen at run time, OpenMP threads. */
#ifndef NS_CPU_CPU_H
#define NS_CPU_CPU_H

#include <fenv.h>

#include "backend/backend.h"

typedef enum { NS_SIMD_BEST, NS_SIMD_BASELINE } ns_simd_choice;

/* Results repeat bit for bit for one number of threads and one instruction set. */
ns_backend *ns_cpu_open(int threads, ns_simd_choice simd);

/* What nesy changes in the process: the floating-point modes of this thread and of OpenMP's, and
 * OpenBLAS's thread count. */
typedef struct {
    fenv_t floats;
    int blas_threads;
} ns_cpu_modes;

/* ns_cpu_open calls it. */
void ns_cpu_set_modes(int threads);

/* For a caller that has its own. Between the two, nesy starts from C's default modes. */
ns_cpu_modes ns_cpu_save_modes(void);
void ns_cpu_restore_modes(const ns_cpu_modes *modes);

/* Advice if OpenBLAS runs kernels far older than this processor, otherwise NULL. */
const char *ns_cpu_blas_warning(void);

#endif
