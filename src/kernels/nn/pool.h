/* 2 × 2 maximum pooling. Both grids are output pixels × channels. */
#ifndef NS_KERNELS_NN_POOL_H
#define NS_KERNELS_NN_POOL_H

#include "kernels/kernel.h"

/* An odd last row or column of x is left out, and its gradient is not written. */
typedef struct {
    int height, width, channels; /* of x */
    const float *x;
    float *y; /* or its gradient */
    float *dx;
} ns_max_pool_args;

typedef ns_max_pool_args ns_max_pool_grad_args;

NS_PORTABLE int64_t ns_pool_corner(const ns_max_pool_args *a, int64_t pixel)
{
    int across = a->width / 2, down = a->height / 2, line = (int)pixel / across;
    return (((int64_t)(line / down) * a->height + (int64_t)2 * (line % down)) * a->width +
            (int64_t)2 * ((int)pixel % across)) *
           a->channels;
}

NS_PORTABLE float ns_larger(float x, float y)
{
    return y > x ? y : x;
}

NS_KERNEL(max_pool)
{
    const float *upper = a->x + ns_pool_corner(a, row) + column;
    const float *lower = upper + (int64_t)a->width * a->channels;
    a->y[i] =
        ns_larger(ns_larger(upper[0], upper[a->channels]), ns_larger(lower[0], lower[a->channels]));
}

/* The first of the largest takes it. */
NS_KERNEL(max_pool_grad)
{
    int64_t upper = ns_pool_corner(a, row) + column;
    int64_t lower = upper + (int64_t)a->width * a->channels, next = a->channels;
    float x0 = a->x[upper], x1 = a->x[upper + next], x2 = a->x[lower], x3 = a->x[lower + next];
    float dy = a->y[i], below = ns_larger(x2, x3) > ns_larger(x0, x1) ? dy : 0.0f;
    float above = dy - below;
    a->dx[upper] = x1 > x0 ? 0.0f : above;
    a->dx[upper + next] = x1 > x0 ? above : 0.0f;
    a->dx[lower] = x3 > x2 ? 0.0f : below;
    a->dx[lower + next] = x3 > x2 ? below : 0.0f;
}

#endif
