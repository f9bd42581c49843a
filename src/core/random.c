#include "core/random.h"

#include <math.h>
#include <string.h>

float ns_random_normal(ns_random *random)
{
    float radius = sqrtf(-2.0f * logf(1.0f - ns_random_unit(random)));
    return radius * cosf(2.0f * (float)M_PI * ns_random_unit(random));
}

void ns_shuffle(int32_t *items, int64_t count, uint64_t key)
{
    ns_random random = {key, 0};
    for (int64_t i = count - 1; i > 0; i--) {
        int32_t j = ns_random_below(&random, (int32_t)(i + 1));
        int32_t item = items[i];
        items[i] = items[j];
        items[j] = item;
    }
}

void ns_permutation(int32_t *items, int64_t count, uint64_t key)
{
    for (int64_t i = 0; i < count; i++)
        items[i] = (int32_t)i;
    ns_shuffle(items, count, key);
}

uint64_t ns_hash_words(uint64_t state, const void *bytes, size_t size)
{
    const char *at = bytes;
    for (uint64_t word; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        state = ns_mix64(state ^ word) + 1;
    }
    return state;
}

uint64_t ns_hash_end(uint64_t state, const void *bytes, size_t size)
{
    uint64_t word = 0;
    size_t rest = size % sizeof word;
    if (rest > 0)
        memcpy(&word, (const char *)bytes + size - rest, rest);
    return ns_mix64(ns_hash_words(state, bytes, size) ^ word);
}

uint64_t ns_hash(uint64_t key, const void *bytes, size_t size)
{
    return ns_hash_end(ns_subkey(key, size), bytes, size);
}
