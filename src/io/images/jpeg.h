/* JPEG files through libjpeg-turbo. */
#ifndef NS_IO_IMAGES_JPEG_H
#define NS_IO_IMAGES_JPEG_H

#include <stdio.h>

#include "io/images/image.h"

/* For ns_image_read. The message gives the cause alone. Free the pixels on failure too. */
ns_status ns_jpeg_decode(ns_image *image, FILE *file, bool header_only, ns_error *err);

#endif
