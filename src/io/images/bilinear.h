/* The resizing that pretrained detectors expect: Pillow's BILINEAR, to the bit. */
#ifndef NS_IO_IMAGES_BILINEAR_H
#define NS_IO_IMAGES_BILINEAR_H

#include "io/images/image.h"

/* The 8-bit pixels at that size, with as many channels. The filter is a triangle, which widens
 * where an axis shrinks. The caller frees the pixels. */
ns_image ns_image_bilinear(const ns_image *from, int width, int height);

#endif
