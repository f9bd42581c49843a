/* WebP files through libwebp. */
#ifndef NS_IO_IMAGES_WEBP_H
#define NS_IO_IMAGES_WEBP_H

#include <stdio.h>

#include "io/images/image.h"

/* For ns_image_read. The message gives the cause alone. Free the pixels on failure too. */
ns_status ns_webp_decode(ns_image *image, FILE *file, bool header_only, ns_error *err);

#endif
