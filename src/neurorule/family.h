/* NeuroRule behind the commands that serve all families. The model itself begins in forward.h. */
#ifndef NS_NEURORULE_FAMILY_H
#define NS_NEURORULE_FAMILY_H

#include "train/family.h"

extern const ns_family ns_neurorule_family;

#endif
