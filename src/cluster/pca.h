/* Principal components, by subspace iteration and a Rayleigh-Ritz step. */
#ifndef NS_CLUSTER_PCA_H
#define NS_CLUSTER_PCA_H

#include "backend/backend.h"

/* Fills axes[count][dims], of length 1, and variances[count], falling, for centred x[points][dims]
 * and count ≤ dims. Past the rank of x the variances are 0. Not collective. */
void ns_principal_axes(ns_backend *backend, const float *x, int points, int dims, int count,
                       uint64_t key, float *axes, double *variances);

#endif
