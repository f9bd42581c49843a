/* IDX files of unsigned bytes, as MNIST uses, gzipped or not. */
#ifndef NS_IO_IDX_H
#define NS_IO_IDX_H

#include <stdint.h>

#include "core/error.h"

typedef struct {
    int rank;         /* 1 to 4 */
    int64_t sizes[4]; /* 1 beyond the rank */
    const char *path;
    struct gzFile_s *file;
    int64_t done; /* bytes read */
} ns_idx;

/* Reads the header. It borrows the path. Close it on failure too. */
ns_status ns_idx_open(ns_idx *idx, const char *path, ns_error *err);

/* The next bytes, under 2^31. With the last of them it checks that the file ends there. */
ns_status ns_idx_read(ns_idx *idx, uint8_t *bytes, int64_t count, ns_error *err);

/* All of them, for the caller to free; NULL on failure. */
ns_status ns_idx_read_all(ns_idx *idx, uint8_t **bytes, ns_error *err);

void ns_idx_close(ns_idx *idx);

#endif
