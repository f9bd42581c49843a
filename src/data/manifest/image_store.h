/* A split's images as one file: their bytes from offset 0, and a trailer. */
#ifndef NS_DATA_MANIFEST_IMAGE_STORE_H
#define NS_DATA_MANIFEST_IMAGE_STORE_H

#include "core/file.h"
#include "data/images/dataset.h"

/* Opens the file if it is whole and has this key and count. `verify` reads it for its digest. */
bool ns_image_store_open(ns_image_set *images, const char *path, uint64_t key, int64_t count,
                         bool verify);

/* The size of the file that holds them. */
size_t ns_image_store_bytes(const ns_image_set *images);

/* Start from {0}. */
typedef struct {
    ns_output output;
    int file; /* the output once more, for reading too */
    ns_image_set shape;
} ns_image_writer;

/* Reserves the disk for shape->count images. Close the writer on failure too. */
ns_status ns_image_writer_open(ns_image_writer *writer, const char *path, const ns_image_set *shape,
                               ns_error *err);

/* In any order. */
ns_status ns_image_writer_put(ns_image_writer *writer, int64_t number, const uint8_t *image,
                              ns_error *err);

/* Turns the RGB images that were put into grey ones. */
ns_status ns_image_writer_make_grey(ns_image_writer *writer, ns_error *err);

/* Adds the trailer, and gives the file its name. */
ns_status ns_image_writer_commit(ns_image_writer *writer, uint64_t key, ns_error *err);

/* Removes a file that was not committed. */
void ns_image_writer_close(ns_image_writer *writer);

#endif
