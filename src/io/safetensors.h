/* Named arrays in the safetensors layout. The metadata holds a kind, a format version and a CRC-32
 * of the whole file. */
#ifndef NS_IO_SAFETENSORS_H
#define NS_IO_SAFETENSORS_H

#include <stdbool.h>
#include <stdio.h>

#include "core/error.h"
#include "core/shape.h"

/* Host memory that belongs to someone else. */
typedef struct {
    const char *name;
    ns_dtype type;
    ns_shape shape;
    void *data;
} ns_array;

typedef struct {
    const char *kind;
    int version; /* the one written, and the newest that can be read */
} ns_file_format;

/* For reading a file of another program, which has none of that metadata. */
#define NS_FOREIGN_FORMAT ((ns_file_format){0})

ns_status ns_safetensors_write(const char *path, ns_file_format format, const ns_array *arrays,
                               int count, ns_error *err);

/* With more metadata, unless `notes` is NULL: key, text, ..., NULL. */
ns_status ns_safetensors_write_noted(const char *path, ns_file_format format,
                                     const char *const *notes, const ns_array *arrays, int count,
                                     ns_error *err);

/* The same bytes into a stream, whose owner checks it for errors. */
void ns_safetensors_put(FILE *stream, ns_file_format format, const ns_array *arrays, int count);

typedef struct ns_safetensors ns_safetensors;

/* Checks kind, version and checksum. Only the header stays in memory. *out is NULL on failure. */
ns_status ns_safetensors_open(ns_safetensors **out, const char *path, ns_file_format format,
                              ns_error *err);
void ns_safetensors_close(ns_safetensors *file);

/* ns_hash of the whole file. */
uint64_t ns_safetensors_hash(uint64_t key, const ns_safetensors *file);

/* The entries' names, each between two line feeds. The caller frees them. */
char *ns_safetensors_names(const ns_safetensors *file);

/* That entry of the metadata, or "". */
const char *ns_safetensors_note(const ns_safetensors *file, const char *key);

bool ns_safetensors_has(const ns_safetensors *file, const char *name);

/* Fills array->data from the entry of that name, which must have the same type and shape.
 * With NULL there it only checks that. */
ns_status ns_safetensors_get(const ns_safetensors *file, const ns_array *array, ns_error *err);

/* Only the elements first..first + count − 1, which go to the front of array->data. */
ns_status ns_safetensors_get_part(const ns_safetensors *file, const ns_array *array, int64_t first,
                                  int64_t count, ns_error *err);

/* ns_safetensors_get for NS_F32, where the entry may also be F16 or BF16. Its values must be
 * finite. */
ns_status ns_safetensors_get_reals(const ns_safetensors *file, const ns_array *array,
                                   ns_error *err);

/* The entry's first size, or −1. */
int64_t ns_safetensors_rows(const ns_safetensors *file, const char *name);

#endif
