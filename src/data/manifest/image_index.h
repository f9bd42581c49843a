/* The distinct pictures that some CSV files name, numbered as they first appear. Start from {0}. */
#ifndef NS_DATA_MANIFEST_IMAGE_INDEX_H
#define NS_DATA_MANIFEST_IMAGE_INDEX_H

#include "core/text_map.h"
#include "data/images/dataset.h"

/* A picture: a file, or a part of one. */
typedef struct {
    int32_t file;
    int32_t box[4]; /* x1, y1, x2, y2; all 0 for the whole */
    int32_t row;    /* of a .npy matrix, or NS_UNKNOWN */
} ns_cutout;

typedef struct {
    const char *sheet; /* NULL for a picture that no CSV names */
    int32_t row;
    bool is_line; /* of an XML file */
} ns_mention;

/* Puts the place before the message, and returns NS_BAD_INPUT. */
ns_status ns_mention_blame(ns_mention mention, ns_error *err);

typedef struct {
    ns_text_map files;   /* by their paths, with the folders' links and dots resolved */
    ns_text_map folders; /* as written, to their places in real_folders */
    ns_text_list real_folders;
    ns_text_map cells;    /* texts that rows keep by number */
    ns_text_list sources; /* paths that mentions point to, if nothing else keeps them */
    ns_interner cutouts;
    ns_mention *mentions; /* [pictures] the first */
} ns_catalogue;

void ns_catalogue_free(ns_catalogue *catalogue);

/* The number of the file at this path, which need not exist. */
int32_t ns_catalogue_file(ns_catalogue *catalogue, const char *path);

/* The same for an `image` cell, which is relative to its CSV and may have backslashes. */
int32_t ns_catalogue_cell_file(ns_catalogue *catalogue, const char *sheet, const char *cell);

/* The picture's number. The mention's path must outlive the catalogue. */
int32_t ns_catalogue_add(ns_catalogue *catalogue, ns_cutout cutout, ns_mention mention);

ns_cutout ns_catalogue_cutout(const ns_catalogue *catalogue, int32_t picture);

/* Mixes into the key which part it is of which file, by identities[files]. */
uint64_t ns_cutout_key(uint64_t key, ns_cutout cutout, const uint64_t *identities);

/* The caller frees its `image`, a copy of this cell. */
ns_picture_origin ns_catalogue_origin(const ns_catalogue *catalogue, int32_t picture, int32_t cell);

/* Puts the row that first names the picture before the message, and returns NS_BAD_INPUT. */
ns_status ns_catalogue_blame(const ns_catalogue *catalogue, int32_t picture, ns_error *err);

#endif
