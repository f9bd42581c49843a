/* A few principal axes of some points, by power iteration with deflation. */
#ifndef NS_CLUSTER_PROJECTION_H
#define NS_CLUSTER_PROJECTION_H

#include <stdint.h>

typedef struct {
    int dims, axes;
    double *mean;       /* [dims] */
    double *directions; /* [axes][dims] */
} ns_projection;

ns_projection ns_projection_fit(const float *points, int64_t count, int dims, int axes);
void ns_projection_free(ns_projection *projection);

/* Fills components[count][axes]. */
void ns_project(const ns_projection *projection, const float *points, int64_t count,
                float *components);

#endif
