/* Whether the pictures read as one value are two things. Pictures of one true value look alike
 * whatever their example's label is. A shortcut that merges two values breaks that. */
#ifndef NS_GROUNDING_HETEROGENEITY_H
#define NS_GROUNDING_HETEROGENEITY_H

#include "grounding/observations.h"

/* Whether their features depend on the label, by much and beyond chance. */
bool ns_looks_depend_on_label(const ns_observations *o, int value);

#endif
