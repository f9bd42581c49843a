/* Feature vectors of images on disk, found by the hash of an image's pixels, so that any split
 * of any task can use them. A folder holds those of one extractor, in files that never change. */
#ifndef NS_DATA_IMAGES_FEATURE_CACHE_H
#define NS_DATA_IMAGES_FEATURE_CACHE_H

#include <stdbool.h>
#include <stdint.h>

#include "core/error.h"

typedef struct {
    int64_t count;
    int columns;
    uint64_t *hashes; /* [count], ascending and distinct */
    bool *known;      /* [count] */
} ns_feature_table;

/* It takes over the hashes, which may come in any order and repeat. No row is known yet. */
ns_feature_table ns_feature_table_new(uint64_t *hashes, int64_t count, int columns);
void ns_feature_table_free(ns_feature_table *table);

/* −1 if it has no such image. */
int64_t ns_feature_row(const ns_feature_table *table, uint64_t hash);

typedef void ns_feature_sink(void *self, int64_t row, const float *features);

/* Hands over the rows that the folder has and that are not known yet, which the sink marks. It
 * removes damaged files, and says so. */
void ns_feature_cache_read(const char *folder, uint64_t key, const ns_feature_table *table,
                           ns_feature_sink *sink, void *self);

/* Adds one file with these rows, whose features are values[count][columns]. */
ns_status ns_feature_cache_add(const char *folder, uint64_t key, const ns_feature_table *table,
                               const int64_t *rows, int64_t count, const float *values,
                               ns_error *err);

#endif
