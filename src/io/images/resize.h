/* Cropping and resizing 8-bit images. */
#ifndef NS_IO_IMAGES_RESIZE_H
#define NS_IO_IMAGES_RESIZE_H

#include "io/images/image.h"

/* Stretches the box x1, y1, x2, y2, which lies inside `from` and is not empty, over the pixels of
 * `to`. An axis that shrinks is averaged by area, and one that grows is interpolated linearly.
 * Either image may be grey or RGB. */
void ns_image_resize(const ns_image *from, const int32_t box[4], const ns_image *to);

/* ITU-R 601 luma, which keeps a grey pixel's value. */
static inline uint8_t ns_luma(const uint8_t rgb[3])
{
    return (uint8_t)((77 * rgb[0] + 150 * rgb[1] + 29 * rgb[2] + 128) >> 8);
}

#endif
