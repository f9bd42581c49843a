/* The assignment problem. */
#ifndef NS_CLUSTER_MATCHING_H
#define NS_CLUSTER_MATCHING_H

#include <stdint.h>

/* The largest Σ_row gain[row][column(row)] over one-to-one maps, for gain[size][size]. O(size³). */
int64_t ns_best_matching(const int32_t *gain, int size);

#endif
