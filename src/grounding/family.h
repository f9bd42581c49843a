/* Grounding models as a family. */
#ifndef NS_GROUNDING_FAMILY_H
#define NS_GROUNDING_FAMILY_H

#include "train/family.h"

extern const ns_family ns_grounding_family;

#endif
