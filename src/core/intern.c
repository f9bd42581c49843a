#include "core/intern.h"

#include <string.h>

#include "core/memory.h"
#include "core/random.h"

const int64_t *ns_interned(const ns_interner *table, int32_t id, int *length)
{
    int64_t begin = id > 0 ? table->ends[id - 1] : 0;
    if (length)
        *length = (int)(table->ends[id] - begin);
    return table->words ? table->words + begin : NULL; /* NULL while all tuples are empty */
}

/* The bucket that holds the tuple's id + 1, or the empty one where it belongs. */
static int32_t *find_bucket(const ns_interner *table, const int64_t *tuple, int length)
{
    size_t bytes = (size_t)length * sizeof *tuple;
    for (uint64_t at = ns_hash(0, tuple, bytes);; at++) {
        int32_t *bucket = &table->buckets[at & (uint64_t)(table->bucket_count - 1)];
        if (*bucket == 0)
            return bucket;
        int held_length;
        const int64_t *held = ns_interned(table, *bucket - 1, &held_length);
        if (held_length == length && (length == 0 || memcmp(held, tuple, bytes) == 0))
            return bucket;
    }
}

static void rehash(ns_interner *table)
{
    free(table->buckets);
    table->bucket_count = NS_MAX(64, 2 * table->bucket_count);
    table->buckets = NS_NEW(int32_t, table->bucket_count);
    for (int32_t id = 0; id < table->count; id++) {
        int length;
        const int64_t *tuple = ns_interned(table, id, &length);
        *find_bucket(table, tuple, length) = id + 1;
    }
}

int32_t ns_intern(ns_interner *table, const int64_t *tuple, int length)
{
    if (2 * (int64_t)table->count >= table->bucket_count)
        rehash(table);
    int32_t *bucket = find_bucket(table, tuple, length);
    if (*bucket == 0) {
        for (int i = 0; i < length; i++) {
            NS_GROW(table->words, table->word_count);
            table->words[table->word_count++] = tuple[i];
        }
        NS_GROW(table->ends, table->count);
        table->ends[table->count++] = table->word_count;
        *bucket = table->count;
    }
    return *bucket - 1;
}

int32_t ns_intern_find(const ns_interner *table, const int64_t *tuple, int length)
{
    return table->count > 0 ? *find_bucket(table, tuple, length) - 1 : -1;
}

void ns_interner_free(ns_interner *table)
{
    free(table->words);
    free(table->ends);
    free(table->buckets);
    *table = (ns_interner){0};
}
