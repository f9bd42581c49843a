/* The vector type of the instruction set that this file is being compiled for. */
#ifndef NS_CPU_SIMD_VECTOR_H
#define NS_CPU_SIMD_VECTOR_H

#include "cpu/internal.h"

#ifdef __AVX512F__
#define NS_LANES 16
#elif defined(__AVX2__)
#define NS_LANES 8
#else
#define NS_LANES 4
#endif

/* The Makefile defines NS_SIMD_SET for every set but the baseline. */
#ifndef NS_SIMD_SET
#define NS_SIMD_SET baseline
#endif
#define NS_JOIN_EXPANDED(name, set) name##_##set
#define NS_JOIN(name, set) NS_JOIN_EXPANDED(name, set)
#define NS_SIMD_NAME(name) NS_JOIN(name, NS_SIMD_SET)

typedef float ns_vector __attribute__((vector_size(4 * NS_LANES), aligned(4)));

NS_PORTABLE ns_vector ns_load(const float *from)
{
    return *(const ns_vector *)from;
}

NS_PORTABLE void ns_store(float *to, ns_vector value)
{
    *(ns_vector *)to = value;
}

NS_PORTABLE float ns_lane_sum(ns_vector value)
{
    float sum = 0.0f;
    for (int lane = 0; lane < NS_LANES; lane++)
        sum += value[lane];
    return sum;
}

#endif
