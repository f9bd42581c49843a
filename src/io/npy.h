/* NumPy .npy files of floats, integers or booleans, read as float32 a few rows at a time. */
#ifndef NS_IO_NPY_H
#define NS_IO_NPY_H

#include <stdbool.h>
#include <stdio.h>

#include "core/error.h"
#include "core/shape.h"

typedef struct {
    char *path;
    ns_shape shape;        /* of 1 to 4 dimensions */
    int64_t rows, columns; /* the first size, and the product of the others */
    char kind;             /* NumPy's f, i, u or b */
    int element_bytes;
    bool big_endian, fortran_order;
    int64_t data_offset;
    FILE *file;
    uint8_t *map; /* of a file in Fortran order, whose rows are scattered over all of it */
    int64_t file_bytes;
} ns_npy;

/* Checks the header against the file's size. Close it on failure too. */
ns_status ns_npy_open(ns_npy *npy, const char *path, ns_error *err);

/* Fills values[count][columns]. The rows must exist. */
ns_status ns_npy_read(const ns_npy *npy, int64_t first, int64_t count, float *values,
                      ns_error *err);

/* Accepts a zeroed one. */
void ns_npy_close(ns_npy *npy);

#endif
