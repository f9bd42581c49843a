/* IDX files of unsigned bytes, as MNIST uses, gzipped or not. */
#ifndef NS_IO_IDX_H
#define NS_IO_IDX_H

#include <stdint.h>

#include "core/error.h"

typedef struct {
    int rank;         /* 1 to 4 */
    int64_t sizes[4]; /* 1 beyond the rank */
    uint8_t *bytes;   /* the caller frees them; NULL on failure */
} ns_idx;

ns_status ns_idx_read(ns_idx *idx, const char *path, ns_error *err);

#endif
