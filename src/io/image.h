/* PNG and JPEG pictures as 8-bit grey or RGB. */
#ifndef NS_IO_IMAGE_H
#define NS_IO_IMAGE_H

#include <stdbool.h>
#include <stdint.h>

#include "core/error.h"

#define NS_MOST_PIXELS 100000000

typedef struct {
    int width, height;
    int channels;    /* 1 or 3 */
    int orientation; /* EXIF's 1 to 8 as a decoder leaves it; 1 once upright */
    uint8_t *pixels; /* [height][width][channels]; the caller frees them; NULL on failure */
} ns_image;

/* The picture, upright and opaque. With `header_only`, just its sizes. The file's first bytes say
 * which format it has. Every failure is bad input. */
ns_status ns_image_read(ns_image *image, const char *path, bool header_only, ns_error *err);

#endif
