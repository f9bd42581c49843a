/* The one thing that nesy needs of EXIF: which way up an image is stored. */
#ifndef NS_IO_IMAGES_EXIF_H
#define NS_IO_IMAGES_EXIF_H

#include <stddef.h>
#include <stdint.h>

/* 1 to 8, from the bytes that start at the TIFF header. Like viewers, takes an image with no valid
 * orientation as upright, which is 1. */
int ns_exif_orientation(const uint8_t *tiff, size_t size);

#endif
