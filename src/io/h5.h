/* Arrays of numbers in HDF5 files. The library brings dozens of others with it, so it lives in a
 * plug-in beside the program or library, which is loaded on first use. */
#ifndef NS_IO_H5_H
#define NS_IO_H5_H

#include <stdbool.h>
#include <stdint.h>

#include "core/error.h"

typedef struct {
    int64_t rows, columns; /* one dimension gives one column */
    bool integers;         /* by the file's type */
    void *values;          /* int32_t, or else float; the caller frees them, on failure too */
} ns_h5_table;

static inline double ns_h5_at(const ns_h5_table *table, int64_t at)
{
    return table->integers ? (double)((const int32_t *)table->values)[at]
                           : (double)((const float *)table->values)[at];
}

/* Reads the data set `name`, of at most 2^28 numbers. Without the plug-in, says how to get it. */
ns_status ns_h5_read(ns_h5_table *table, const char *path, const char *name, ns_error *err);

/* The plug-in's one entry. */
__typeof__(ns_h5_read) ns_h5_plugin_read;

#endif
