/* Reads an image file in any format that has a decoder. */
#ifndef NS_IO_IMAGES_IMAGE_FILE_H
#define NS_IO_IMAGES_IMAGE_FILE_H

#include "io/images/image.h"

/* The image, upright and opaque. With `header_only`, just its sizes. The file's first bytes say
 * which format it has. Every failure is bad input. Threads may call it at once. */
ns_status ns_image_read(ns_image *image, const char *path, bool header_only, ns_error *err);

typedef enum { NS_NO_IMAGE, NS_READABLE_IMAGE, NS_OTHER_IMAGE } ns_image_kind;

/* By the name's ending, in any case. */
ns_image_kind ns_image_name_kind(const char *path);

#endif
