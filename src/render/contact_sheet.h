/* Small copies of images in rows, as one PNG file. */
#ifndef NS_RENDER_CONTACT_SHEET_H
#define NS_RENDER_CONTACT_SHEET_H

#include "data/images/dataset.h"

#define NS_TILE_GAP 4

typedef struct {
    const ns_image_set *images; /* NULL leaves the place empty */
    int64_t image;
} ns_tile;

typedef struct {
    int columns, rows;
    int height, width; /* of a tile; 0 for feature vectors, which have no sheet */
    int stride;        /* a tile's pixel is the mean of so many each way */
} ns_contact_sheet_layout;

ns_contact_sheet_layout ns_lay_out_tiles(const ns_image_set *like, int count, int columns,
                                         int longest_side);

/* From tiles[count], of which the first is not empty. The caller frees the file, which is NULL if
 * there is nothing to draw. */
uint8_t *ns_contact_sheet_png(ns_contact_sheet_layout layout, const ns_tile *tiles, int count,
                              size_t *size);

#endif
