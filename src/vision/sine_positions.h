/* DETR's encoding of a pixel's place in a map, which Mask2Former shares. */
#ifndef NS_VISION_SINE_POSITIONS_H
#define NS_VISION_SINE_POSITIONS_H

#include "backend/backend.h"

/* Fills positions[height][width][channels] on the host, where 4 divides the channels. y's come
 * before x's. */
void ns_sine_positions(float *positions, ns_extent size, int channels);

#endif
