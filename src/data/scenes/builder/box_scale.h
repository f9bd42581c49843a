/* Finds the images whose boxes are plainly not in their pixels: fractions, or at another scale. */
#ifndef NS_DATA_SCENES_BUILDER_BOX_SCALE_H
#define NS_DATA_SCENES_BUILDER_BOX_SCALE_H

#include "data/scenes/builder/builder.h"

/* Once sizes are settled, and before splits are taken from the training images. */
void ns_scene_builder_check_scales(ns_scene_builder *builder);

#endif
