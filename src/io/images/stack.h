/* A stack of images in a .npy file: [images][height][width], or with a last axis of 1 or 3
 * channels, of uint8 or uint16. Its name tells it from a file of feature vectors. */
#ifndef NS_IO_IMAGES_STACK_H
#define NS_IO_IMAGES_STACK_H

#include "io/images/image.h"
#include "io/npy.h"

#define NS_STACK_ENDING ".pictures.npy"

bool ns_is_stack(const char *path);

/* `image` gets the sizes and no pixels. Close the file on failure too. */
ns_status ns_stack_open(ns_npy *npy, ns_image *image, const char *path, ns_error *err);

/* The row must exist. The caller frees the pixels. */
ns_status ns_stack_read(const ns_npy *npy, int64_t row, ns_image *image, ns_error *err);

#endif
