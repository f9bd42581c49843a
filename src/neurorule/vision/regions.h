/* Where a view's annotated entities lie in a resized image. */
#ifndef NS_NEURORULE_VISION_REGIONS_H
#define NS_NEURORULE_VISION_REGIONS_H

#include "neurorule/view.h"
#include "vision/image_loader.h"
#include "vision/mask2former/mask2former.h"

/* In host memory. */
typedef struct {
    int count;
    ns_true_masks masks;
} ns_regions;

/* For each view, whose image has its place in the batch. The batch's masks get the numbers of
 * the views, and a mirrored view's image is flipped; so call it once. The result has `images`
 * entries, of which those after `count` are empty, and lasts until the tape restarts. */
ns_regions *ns_find_regions(ns_tape *tape, const ns_view *views, int count, ns_image_batch batch,
                            int images, ns_extent size);

/* The mean feature in each region of each image; one row of zeros if there are none. */
ns_tensor *ns_region_features(ns_tape *tape, ns_tensor *features, const ns_regions *regions);

#endif
