/* The CPU back end: OpenBLAS, SIMD kernels chosen at run time, OpenMP threads. */
#ifndef NS_CPU_CPU_H
#define NS_CPU_CPU_H

#include "backend/backend.h"

typedef enum { NS_SIMD_BEST, NS_SIMD_BASELINE } ns_simd_choice;

/* Results repeat bit for bit for one number of threads and one instruction set. */
ns_backend *ns_cpu_open(int threads, ns_simd_choice simd);

/* Advice if OpenBLAS runs kernels far older than this processor, otherwise NULL. */
const char *ns_cpu_blas_warning(void);

#endif
