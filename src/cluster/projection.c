#include "cluster/projection.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"

#define POWER_ROUNDS 50

static double dot(const double *a, const double *b, int dims)
{
    double sum = 0;
    for (int d = 0; d < dims; d++)
        sum += a[d] * b[d];
    return sum;
}

/* Removes the point's component along the direction, and returns it. */
static double deflate(double *point, const double *direction, int dims)
{
    double along = dot(point, direction, dims);
    for (int d = 0; d < dims; d++)
        point[d] -= along * direction[d];
    return along;
}

static void find_direction(const double *x, int64_t count, int dims, double *direction)
{
    double *next = NS_NEW(double, dims);
    for (int d = 0; d < dims; d++)
        direction[d] = 1.0 / (1 + d);
    for (int round = 0; round < POWER_ROUNDS; round++) {
        memset(next, 0, (size_t)dims * sizeof *next);
        for (const double *point = x; point < x + count * dims; point += dims) {
            double along = dot(point, direction, dims);
            for (int d = 0; d < dims; d++)
                next[d] += along * point[d];
        }
        double length = sqrt(1e-300 + dot(next, next, dims));
        for (int d = 0; d < dims; d++)
            direction[d] = next[d] / length;
    }
    free(next);
}

ns_projection ns_projection_fit(const float *points, int64_t count, int dims, int axes)
{
    ns_projection p = {dims, axes, NS_NEW(double, dims), NS_NEW(double, (int64_t)axes *dims)};
    double *x = NS_NEW(double, count *dims);
    for (int64_t at = 0; at < count * dims; at++)
        p.mean[at % dims] += (double)points[at] / (double)count;
    for (int64_t at = 0; at < count * dims; at++)
        x[at] = points[at] - p.mean[at % dims];
    for (int64_t axis = 0; axis < axes; axis++) {
        find_direction(x, count, dims, p.directions + axis * dims);
        for (int64_t i = 0; i < count; i++)
            deflate(x + i * dims, p.directions + axis * dims, dims);
    }
    free(x);
    return p;
}

void ns_projection_free(ns_projection *projection)
{
    free(projection->mean);
    free(projection->directions);
    *projection = (ns_projection){0};
}

void ns_project(const ns_projection *p, const float *points, int64_t count, float *components)
{
    double *point = NS_NEW(double, p->dims);
    for (int64_t i = 0; i < count; i++) {
        for (int d = 0; d < p->dims; d++)
            point[d] = points[i * p->dims + d] - p->mean[d];
        for (int64_t axis = 0; axis < p->axes; axis++)
            *components++ = (float)deflate(point, p->directions + axis * p->dims, p->dims);
    }
    free(point);
}
