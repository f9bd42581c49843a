/* Lays the pairs of scenes out on the device (kernels/neurorule/layout.h), in the tape's memory. */
#ifndef NS_NEURORULE_LAYOUT_H
#define NS_NEURORULE_LAYOUT_H

#include "neurorule/pairs.h"
#include "tensor/tape.h"

/* Not all of scenes[count] may be empty. Chains need the paths. */
ns_scene_layout ns_lay_out_pairs(ns_tape *tape, const ns_scene_pairs *scenes, int count,
                                 bool with_paths);

/* The same for all pairs of scenes with entity_counts[count]. */
ns_scene_layout ns_lay_out_scenes(ns_tape *tape, const int32_t *entity_counts, int count);

#endif
