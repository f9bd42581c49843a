/* Chooses the few examples of a generated split that get the knowledge's further label columns. */
#ifndef NS_DATA_SYNTHETIC_EXTRA_LABELS_H
#define NS_DATA_SYNTHETIC_EXTRA_LABELS_H

#include "data/images/dataset.h"
#include "logic/knowledge.h"

/* Fills those columns in for `count` examples: the ones that best tell the true names of the values
 * from every permutation of them, even if an object is misread. truth[examples][slots] holds their
 * assignments. The concepts are few and small, since all permutations are listed.
 * `at_random` takes the first examples instead, which were drawn like any others. */
void ns_add_extra_labels(ns_split *split, const int32_t *truth, const ns_knowledge *knowledge,
                         int64_t count, bool at_random);

#endif
