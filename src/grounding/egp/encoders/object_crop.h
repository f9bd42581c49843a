/* Pictures redrawn from the object in them, without its surroundings, place and size.
 *
 * The object is the largest connected region that differs from the border's median: in hue, which
 * leaves shadows out, or in brightness if the picture has no other hue. */
#ifndef NS_GROUNDING_EGP_ENCODERS_OBJECT_CROP_H
#define NS_GROUNDING_EGP_ENCODERS_OBJECT_CROP_H

#include "comm/comm.h"
#include "data/images/dataset.h"

#define NS_QUANTILES 32

typedef enum {
    NS_DRAW_COLOURED, /* side × side × channels: the object on black */
    NS_DRAW_GREY,     /* side × side × 1: the share of each pixel that it covers */
    NS_DRAW_SORTED,   /* 1 × NS_QUANTILES × channels: each channel's values in it, sorted */
} ns_drawing;

/* With a side of 0 the whole picture counts and keeps its size, and grey is its channels' mean. */
ns_pictures ns_redrawn_shape(const ns_pictures *pictures, ns_drawing drawing, int side);

/* Collective; ranks share the work, and all get the same. The caller frees the pixels. */
ns_pictures ns_redraw(const ns_context *context, const ns_pictures *pictures, ns_drawing drawing,
                      int side);

#endif
