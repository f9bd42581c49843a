/* k-means from a k-means++ start. */
#ifndef NS_CLUSTER_KMEANS_H
#define NS_CLUSTER_KMEANS_H

#include "core/random.h"

/* Fills cluster_of[points] for x[points][dims]. A few rounds on a sample place the centres, which
 * is enough for a start. Needs at least one point. Not collective. */
void ns_kmeans(const float *x, int points, int dims, int clusters, ns_random *random,
               int32_t *cluster_of);

float ns_squared_distance(const float *a, const float *b, int dims);

#endif
