/* The vector type of the instruction set that this file is being compiled for. */
#ifndef NS_CPU_SIMD_VECTOR_H
#define NS_CPU_SIMD_VECTOR_H

#include "cpu/internal.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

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
typedef int32_t ns_bits __attribute__((vector_size(4 * NS_LANES)));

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

/* These two are for values that are not negative. Their bits compare as integers do, on more of a
 * core's units.
 */
NS_PORTABLE ns_vector ns_lane_max(ns_vector a, ns_vector b)
{
#if NS_LANES == 8
    return (ns_vector)_mm256_max_epi32((__m256i)a, (__m256i)b);
#else
    for (int lane = 0; lane < NS_LANES; lane++)
        a[lane] = NS_MAX(a[lane], b[lane]);
    return a;
#endif
}

NS_PORTABLE ns_vector ns_lane_min(ns_vector a, ns_vector b)
{
#if NS_LANES == 8
    return (ns_vector)_mm256_min_epi32((__m256i)a, (__m256i)b);
#else
    for (int lane = 0; lane < NS_LANES; lane++)
        a[lane] = NS_MIN(a[lane], b[lane]);
    return a;
#endif
}

/* Bit i says whether lane i is above the bound. */
NS_PORTABLE unsigned ns_lanes_above(ns_vector value, float bound)
{
#if NS_LANES == 8
    return (unsigned)_mm256_movemask_ps(_mm256_cmp_ps(value, _mm256_set1_ps(bound), _CMP_GT_OQ));
#else
    unsigned bits = 0;
    for (int lane = 0; lane < NS_LANES; lane++)
        bits |= (unsigned)(value[lane] > bound) << lane;
    return bits;
#endif
}

#endif
