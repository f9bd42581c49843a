/* The assignment problem. */
#ifndef NS_CLUSTER_HUNGARIAN_H
#define NS_CLUSTER_HUNGARIAN_H

#include <stdint.h>

/* column_of[rows] becomes the one-to-one map with the least Σ cost[row][column], for finite costs
 * and rows ≤ columns. O(rows² · columns). */
void ns_hungarian(const double *cost, int rows, int columns, int32_t *column_of);

/* The largest Σ_row gain[row][column(row)] over one-to-one maps, for gain[size][size]. O(size³). */
int64_t ns_hungarian_max_gain(const int32_t *gain, int size);

#endif
