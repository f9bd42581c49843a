/* NeuroRule as a family. */
#ifndef NS_NEURORULE_FAMILY_H
#define NS_NEURORULE_FAMILY_H

#include "train/family.h"

extern const ns_family ns_neurorule_family;

#endif
