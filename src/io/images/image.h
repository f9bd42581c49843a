/* Image files as grey or RGB. */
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

/* The image, upright and opaque. With `header_only`, just its sizes. The file's first bytes say
 * which format it has. Every failure is bad input. Threads may call it at once. */
ns_status ns_image_read(ns_image *image, const char *path, bool header_only, ns_error *err);

typedef enum { NS_NO_IMAGE, NS_READABLE_IMAGE, NS_OTHER_IMAGE } ns_image_kind;

/* By the name's ending, in any case. */
ns_image_kind ns_image_name_kind(const char *path);

/* For the decoders. `pixels` comes as [height][width][channels + alpha], of uint16_t if `deep`, and
 * leaves as ns_image describes it. Alpha is not premultiplied. */
void ns_image_take_samples(ns_image *image, bool alpha, bool deep);

#endif
