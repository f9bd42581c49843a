/* PNG files through libpng. */
#ifndef NS_IO_IMAGES_PNG_H
#define NS_IO_IMAGES_PNG_H

#include <stdio.h>

#include "io/images/image.h"

typedef struct {
    int width, height;
    int32_t *ids; /* [height][width]; the caller frees them; NULL on failure */
} ns_id_map;

/* A panoptic PNG: a pixel's id is R + 256 G + 65536 B, or its value in a grey file. Gamma and alpha
 * are ignored. At most 100 million pixels. */
ns_status ns_png_read_ids(ns_id_map *map, const char *path, ns_error *err);

/* For ns_image_read. The message gives the cause alone. Free the pixels on failure too. */
ns_status ns_png_decode(ns_image *image, FILE *file, bool header_only, ns_error *err);

#define NS_PNG_MAX_SIDE 1000000 /* libpng's limit */

/* A PNG file of pixels[height][width][channels], in memory. The 1 to 4 channels are grey, grey with
 * alpha, RGB or RGBA. No side may pass the limit. The caller frees the bytes. */
uint8_t *ns_png_encode(const uint8_t *pixels, int height, int width, int channels, size_t *size);

#define NS_PNG_MARK "nesy, for a run"

/* Writes such a file with that mark as its software. */
void ns_png_put_marked(FILE *out, const uint8_t *png, size_t size);

#endif
