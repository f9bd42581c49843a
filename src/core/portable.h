/* Marks a function that compiles both as C and as CUDA device code. */
#ifndef NS_CORE_PORTABLE_H
#define NS_CORE_PORTABLE_H

#ifdef __CUDACC__
#define NS_PORTABLE static __host__ __device__ __forceinline__
#else
#define NS_PORTABLE static inline __attribute__((always_inline, unused))
#endif

/* GCC unrolls short loops before it tries to vectorise them, and then fails to. It vectorises the
 * loop around a longer one only once that is unrolled. */
#if defined(__CUDACC__) || defined(__clang__)
#define NS_KEEP_LOOP
#define NS_UNROLL
#else
#define NS_UNROLL _Pragma("GCC unroll 16")
#define NS_KEEP_LOOP _Pragma("GCC unroll 1")
#endif

#endif
