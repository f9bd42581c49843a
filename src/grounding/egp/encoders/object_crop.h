/* Images redrawn from the object in them, without its surroundings, place and size.
 *
 * The object is the largest connected region that differs from the border's median: in hue, which
 * leaves shadows out, or in brightness if the image has no other hue. */
#ifndef NS_GROUNDING_EGP_ENCODERS_OBJECT_CROP_H
#define NS_GROUNDING_EGP_ENCODERS_OBJECT_CROP_H

#include "comm/comm.h"
#include "data/images/dataset.h"

#define NS_QUANTILES 32

typedef enum {
    NS_CROP_COLOURED, /* side × side × channels: the object on black */
    NS_CROP_GREY,     /* side × side × 1: the share of each pixel that it covers */
    NS_CROP_SORTED,   /* 1 × NS_QUANTILES × channels: each channel's values in it, sorted */
} ns_crop_style;

/* With a side of 0 the whole image counts and keeps its size, and grey is its channels' mean. */
ns_image_set ns_object_crop_shape(const ns_image_set *images, ns_crop_style style, int side);

/* Collective; ranks share the work, and all get the same. The caller frees the set. */
ns_image_set ns_crop_object(const ns_context *context, const ns_image_set *images,
                            ns_crop_style style, int side);

#endif
