/* Mask2Former's class, mask and Dice losses. Only matched masks are computed whole. */
#ifndef NS_VISION_MASK2FORMER_LOSSES_H
#define NS_VISION_MASK2FORMER_LOSSES_H

#include "vision/mask2former/matching.h"

/* A loss, over all predictions. `images` and `masks` count those of the global batch. */
void ns_segmentation_loss(ns_tape *tape, const ns_mask2former_output *output,
                          const ns_targets *targets, int points, int64_t images, int64_t masks);

#endif
