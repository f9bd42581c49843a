/* One scale from the 16-bit samples of a data set's images to 8 bits. */
#ifndef NS_IO_IMAGES_LEVELS_H
#define NS_IO_IMAGES_LEVELS_H

#include "io/images/image.h"

/* The samples that become 0 and 255. {0, 0}: none. */
typedef struct {
    int32_t black, white;
} ns_sample_levels;

/* An image's extreme samples, and as low and high the same without a thousandth of its pixels (at
 * least one) at each end, which may be dead or hot, and without padding of 0 or 65535 far from the
 * rest. most is -1 for an image that is not deep. */
typedef struct {
    int32_t least, low, high, most;
} ns_sample_range;

ns_sample_range ns_image_range(const ns_image *image);

/* For an image that gets no levels. Fails where its high 8 bits would be dark or without contrast.
 */
ns_status ns_check_high_bits(ns_sample_range range, const char *path, ns_error *err);

/* Levels that keep the images' contrast, whatever their order: {0, 65535} if they use half of
 * that or more, and {0, 0} if none is deep. */
ns_sample_levels ns_levels_from(const ns_sample_range *ranges, int64_t count);

/* Rewrites `pixels` from `deep`, linearly and clipped. Does nothing without `deep` or levels.
 * {0, 65535} gives the high bytes. */
void ns_image_apply_levels(ns_image *image, ns_sample_levels levels);

#endif
