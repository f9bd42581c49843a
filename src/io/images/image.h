/* An image in memory, grey or RGB. */
#ifndef NS_IO_IMAGES_IMAGE_H
#define NS_IO_IMAGES_IMAGE_H

#include <stdbool.h>
#include <stdint.h>

#include "core/error.h"

#define NS_MAX_PIXELS 100000000
#define NS_TOO_MANY_PIXELS "more than the limit of 100 million pixels"
#define NS_IMAGE_FORMATS "PNG, JPEG, TIFF or WebP"

typedef struct {
    int width, height;
    int channels;     /* 1 or 3 */
    int orientation;  /* EXIF's 1 to 8 as a decoder leaves it; 1 once upright */
    uint8_t *pixels;  /* [height][width][channels]; the caller frees them; NULL on failure */
    bool shows_white; /* in `deep`, 65535 stands for what was transparent */
    uint16_t *deep;   /* NULL up to 8 bits; else the samples whose high bytes `pixels` holds, in the
                         same layout and allocation */
} ns_image;

/* For the decoders. `pixels` comes as [height][width][channels + alpha], of uint16_t if `deep`, and
 * leaves as ns_image describes it. Alpha is not premultiplied. */
void ns_image_take_samples(ns_image *image, bool alpha, bool deep);

/* Applies its orientation. Without pixels it only swaps the sides. */
void ns_image_turn_upright(ns_image *image);

#endif
