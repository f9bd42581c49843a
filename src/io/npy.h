/* NumPy .npy files of float16, float32 or float64, read a few rows at a time. */
#ifndef NS_IO_NPY_H
#define NS_IO_NPY_H

#include <stdio.h>

#include "core/error.h"
#include "core/shape.h"

typedef struct {
    char *path;
    ns_shape shape;        /* of 1 to 4 dimensions */
    int64_t rows, columns; /* the first size, and the product of the others */
    int element_bytes;
    int64_t data_offset;
    FILE *file;
} ns_npy;

/* Checks the header against the file's size. Close it on failure too. */
ns_status ns_npy_open(ns_npy *npy, const char *path, ns_error *err);

/* Fills values[count][columns]. The rows must exist. */
ns_status ns_npy_read(const ns_npy *npy, int64_t first, int64_t count, float *values,
                      ns_error *err);

/* Accepts a zeroed one. */
void ns_npy_close(ns_npy *npy);

#endif
