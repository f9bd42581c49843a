/* Whitens features column by column, by Gram and Schmidt. */
#ifndef NS_CLUSTER_ORTHONORMAL_H
#define NS_CLUSTER_ORTHONORMAL_H

#include <stdbool.h>
#include <stdint.h>

/* Makes column `rank` of columns[][count] a unit vector at right angles to those before it, as far
 * as their first `fitted` entries go. The others follow by the same linear map. False if less than
 * `least` of its sum of squares is left. */
bool ns_orthonormalise(double *columns, int64_t rank, int64_t fitted, int64_t count, double least);

double ns_inner_product(const double *a, const double *b, int64_t count);

#endif
