/* The examples of a generated split, before they have images. */
#ifndef NS_DATA_SYNTHETIC_ASSIGNMENTS_H
#define NS_DATA_SYNTHETIC_ASSIGNMENTS_H

#include "data/images/dataset.h"
#include "logic/knowledge.h"

/* Each gives split->examples examples their labels and numbers their images in order. It returns
 * the images' true concepts, or NULL if the knowledge yields no label. */

/* All objects, with uniform values. If `balanced`, the examples take the common labels in turn. */
int32_t *ns_draw_assignments(ns_split *split, const ns_knowledge *knowledge, bool balanced,
                             uint64_t key);

/* About three objects more than the fewest. A relation's label is uniform, and the values are
 * uniform among those that the label allows. */
int32_t *ns_draw_lists(ns_split *split, const ns_knowledge *knowledge, uint64_t key);

/* Fills in the blank parts of a label from an assignment that satisfies the others. */
void ns_complete_label(const ns_knowledge *knowledge, const int32_t *assignment, int32_t *label);

#endif
