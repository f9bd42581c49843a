/* About how many floats a training step keeps for one image, gradients included. */
#ifndef NS_VISION_ACTIVATIONS_H
#define NS_VISION_ACTIVATIONS_H

#include "vision/backbones/backbone.h"
#include "vision/mask2former/sizes.h"

double ns_backbone_activations(const ns_backbone_spec *spec, ns_extent size);

/* With `recompute`, a block keeps only its input. Masks are compared at so many points. */
double ns_mask2former_activations(const ns_mask2former_sizes *sizes, ns_extent size, int points,
                                  bool recompute);

#endif
