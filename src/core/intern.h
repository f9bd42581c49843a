/* Numbers distinct int64 tuples 0, 1, 2, ... in order of first appearance. Start from {0}. */
#ifndef NS_CORE_INTERN_H
#define NS_CORE_INTERN_H

#include <stdint.h>

typedef struct {
    int32_t count;
    int64_t *words, word_count;
    int64_t *ends; /* tuple i is words[ends[i - 1]..ends[i]) */
    int32_t *buckets;
    int64_t bucket_count;
} ns_interner;

/* The tuple's number; a new tuple gets the old count. The tuple must not point into the table. */
int32_t ns_intern(ns_interner *table, const int64_t *tuple, int length);

/* The same, or −1 for a tuple that it lacks. */
int32_t ns_intern_find(const ns_interner *table, const int64_t *tuple, int length);

/* Valid until the next ns_intern. length may be NULL. */
const int64_t *ns_interned(const ns_interner *table, int32_t id, int *length);

/* Leaves an empty table. */
void ns_interner_free(ns_interner *table);

#endif
