/* Counter-based random numbers. A draw is a pure function of a key, and keys are derived from the
 * seed, a purpose, the step and the global example: never from the rank or the thread. */
#ifndef NS_CORE_RANDOM_H
#define NS_CORE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

#include "core/portable.h"

/* Results depend on these values: append, never renumber. */
typedef enum {
    NS_FOR_DATA = 1,
    NS_FOR_CLASSIFIER,
    NS_FOR_PROXY,
    NS_FOR_NAMING,
    NS_FOR_WEIGHTS,
    NS_FOR_SHUFFLE,
    NS_FOR_STEP,
    NS_FOR_DROPOUT,
    NS_FOR_SAMPLER,
    NS_FOR_UMAP,
    NS_FOR_MIXTURE,
    NS_FOR_SCENE_MODEL,
    NS_FOR_AUGMENTATION,
    NS_FOR_LATENT,
    NS_FOR_NEGATIVES,
    NS_FOR_SUPPORT,
    NS_FOR_SEARCH,
    NS_FOR_VERDICT,
    NS_FOR_ESTIMATE,
} ns_purpose;

/* A bijective mix with SplitMix64's constants. */
NS_PORTABLE uint64_t ns_mix64(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
    return x ^ (x >> 31);
}

/* The key of an independent sub-stream. */
NS_PORTABLE uint64_t ns_subkey(uint64_t key, uint64_t index)
{
    return ns_mix64(ns_mix64(key) + (index + 1) * 0x9e3779b97f4a7c15ULL);
}

/* Draw number `index` of a key, in 32-bit arithmetic so that loops over it vectorise. */
NS_PORTABLE uint32_t ns_random_bits(uint64_t key, uint32_t index)
{
    uint32_t x = (index * 0x9e3779b9U + (uint32_t)key);
    x = (x ^ (x >> 16) ^ (uint32_t)(key >> 32)) * 0x7feb352dU;
    x = (x ^ (x >> 15)) * 0x846ca68bU;
    return x ^ (x >> 16);
}

typedef struct {
    uint64_t key, counter;
} ns_random;

NS_PORTABLE uint64_t ns_random_next(ns_random *random)
{
    return ns_subkey(random->key, random->counter++);
}

/* Uniform on [0, 1). */
NS_PORTABLE float ns_random_unit(ns_random *random)
{
    return (float)(ns_random_next(random) >> 40) * (1.0f / 16777216.0f);
}

/* Uniform on 0..bound-1. */
NS_PORTABLE int32_t ns_random_below(ns_random *random, int32_t bound)
{
    return (int32_t)(((ns_random_next(random) >> 32) * (uint64_t)bound) >> 32);
}

float ns_random_normal(ns_random *random);
void ns_shuffle(int32_t *items, int64_t count, uint64_t key);

/* Fills items with a random order of 0..count-1. */
void ns_permutation(int32_t *items, int64_t count, uint64_t key);

/* Folds bytes into a key. For tables and cache names, not for security. */
uint64_t ns_hash(uint64_t key, const void *bytes, size_t size);

/* The same in parts, from ns_subkey(key, all bytes). All but the last are multiples of 8 bytes. */
uint64_t ns_hash_words(uint64_t state, const void *bytes, size_t size);
uint64_t ns_hash_end(uint64_t state, const void *bytes, size_t size);

#endif
