/* PNG files through libpng. */
#ifndef NS_IO_PNG_H
#define NS_IO_PNG_H

#include <stdint.h>

#include "core/error.h"

typedef struct {
    int width, height;
    int32_t *ids; /* [height][width]; the caller frees them; NULL on failure */
} ns_id_map;

/* A panoptic PNG: a pixel's id is R + 256 G + 65536 B, or its value in a grey file. Gamma and alpha
 * are ignored. At most 100 million pixels. */
ns_status ns_png_read_ids(ns_id_map *map, const char *path, ns_error *err);

#endif
