/* Whether the images read as one value are two things. Images of one true value look alike
 * whatever else their example holds. A shortcut that merges two values breaks that. Each test asks
 * for a dependence that is both large and beyond chance. */
#ifndef NS_GROUNDING_VERDICT_HETEROGENEITY_H
#define NS_GROUNDING_VERDICT_HETEROGENEITY_H

#include "grounding/verdict/observations.h"

bool ns_features_depend_on_label(const ns_observations *o, int value);

/* On their place in the example, or on the features of the next object. That finds merged values
 * under a single label. It also finds images that share a source, so it proves less. */
bool ns_features_depend_on_example(const ns_observations *o, int value);

#endif
