/* The distinct images, whole files or parts of them, that some CSV files name, numbered as they
 * first appear. Start from {0}. */
#ifndef NS_DATA_MANIFEST_IMAGE_INDEX_H
#define NS_DATA_MANIFEST_IMAGE_INDEX_H

#include "core/text_map.h"
#include "data/images/dataset.h"

/* An image: a file, or a part of one. */
typedef struct {
    int32_t file;
    int32_t box[4]; /* x1, y1, x2, y2; all 0 for the whole */
    int32_t row;    /* of a .npy file, or NS_UNKNOWN */
} ns_image_region;

typedef struct {
    const char *csv; /* NULL for an image that no CSV names */
    int32_t row;
    bool is_line; /* of an XML file */
} ns_source_row;

/* Puts the place before the message, and returns NS_BAD_INPUT. */
ns_status ns_source_row_blame(ns_source_row source_row, ns_error *err);

typedef struct {
    ns_text_map files;   /* by their paths, with the folders' links and dots resolved */
    ns_text_map folders; /* as written, to their places in real_folders */
    ns_text_list real_folders;
    ns_text_map cells;    /* texts that rows keep by number */
    ns_text_list sources; /* paths that source rows point to, if nothing else keeps them */
    ns_interner regions;
    ns_source_row *source_rows; /* [images] the first */
} ns_image_index;

void ns_image_index_free(ns_image_index *image_index);

/* The number of the file at this path, which need not exist. */
int32_t ns_image_index_file(ns_image_index *image_index, const char *path);

/* The same for an `image` cell, which is relative to its CSV and may have backslashes. */
int32_t ns_image_index_cell_file(ns_image_index *image_index, const char *csv, const char *cell);

/* The image's number. The source row's path must outlive the image index. */
int32_t ns_image_index_add(ns_image_index *image_index, ns_image_region region,
                           ns_source_row source_row);

ns_image_region ns_image_index_region(const ns_image_index *image_index, int32_t image);

/* Mixes into the key which part it is of which file, by identities[files]. */
uint64_t ns_image_region_key(uint64_t key, ns_image_region region, const uint64_t *identities);

/* The same by the file's path, whatever it holds. */
uint64_t ns_image_origin_key(uint64_t key, const ns_image_index *image_index, int32_t image);

/* The caller frees its `image`, a copy of this cell. */
ns_image_origin ns_image_index_origin(const ns_image_index *image_index, int32_t image,
                                      int32_t cell);

/* Puts the row that first names the image before the message, and returns NS_BAD_INPUT. */
ns_status ns_image_index_blame(const ns_image_index *image_index, int32_t image, ns_error *err);

#endif
