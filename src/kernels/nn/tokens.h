/* What a transformer does to each token alone. */
#ifndef NS_KERNELS_NN_TOKENS_H
#define NS_KERNELS_NN_TOKENS_H

#include "kernels/nn/norm.h"
#include "kernels/team.h"

/* Grid: tokens × 1. y = gain · x̂ + bias, with x̂ = (x − mean) / deviation. */
typedef struct {
    int size;
    const float *x, *gain, *bias;
    float *moments;    /* [tokens][mean, 1 / deviation] */
    float *y;          /* backward, dy becomes dx */
    float *gain_terms; /* backward: dy · x̂ */
    float epsilon;     /* forward: added to the variance */
} ns_layer_norm_args;

typedef ns_layer_norm_args ns_layer_norm_grad_args;

NS_TEAM_KERNEL(layer_norm)
{
    const float *x = a->x + row * a->size;
    float *y = a->y + row * a->size, sum = 0.0f, squares = 0.0f;
    NS_EACH_SUMMING(at, a->size, sum)
        sum += x[at];
    float mean = ns_team_sum(sum) / (float)a->size;
    NS_EACH_SUMMING(at, a->size, squares)
        squares += (x[at] - mean) * (x[at] - mean);
    float inverse = 1.0f / sqrtf(ns_team_sum(squares) / (float)a->size + a->epsilon);
    NS_EACH(at, a->size)
        y[at] = a->gain[at] * (x[at] - mean) * inverse + a->bias[at];
    if (NS_MEMBER == 0) {
        a->moments[2 * row] = mean;
        a->moments[2 * row + 1] = inverse;
    }
}

/* With g = gain · dy: dx = (g − mean g − x̂ · mean(g x̂)) / deviation */
NS_TEAM_KERNEL(layer_norm_grad)
{
    const float *x = a->x + row * a->size;
    float *grad = a->y + row * a->size, *terms = a->gain_terms + row * a->size;
    float mean = a->moments[2 * row], inverse = a->moments[2 * row + 1], plain = 0.0f, along = 0.0f;
    NS_EACH_SUMMING(at, a->size, plain, along) {
        terms[at] = grad[at] * (x[at] - mean) * inverse;
        plain += a->gain[at] * grad[at];
        along += a->gain[at] * terms[at];
    }
    plain = ns_team_sum(plain) / (float)a->size;
    along = ns_team_sum(along) / (float)a->size * inverse;
    NS_EACH(at, a->size)
        grad[at] = (a->gain[at] * grad[at] - plain - (x[at] - mean) * along) * inverse;
}

/* y = x Φ(x). Backward, y is the gradient, and changes in place. */
typedef struct {
    const float *x;
    float *y;
} ns_gelu_args;

typedef ns_gelu_args ns_gelu_grad_args;

/* Φ(x) to 1e-7, given φ(x), by Abramowitz and Stegun's 26.2.17. */
NS_PORTABLE float ns_normal_share(float x, float density)
{
    float t = 1.0f / (1.0f + 0.2316419f * fabsf(x));
    float series = 1.781477937f + t * (-1.821255978f + t * 1.330274429f);
    float tail = density * t * (0.319381530f + t * (-0.356563782f + t * series));
    return x < 0.0f ? tail : 1.0f - tail;
}

NS_PORTABLE float ns_normal_density(float x)
{
    return 0.39894228f * ns_fast_exp(-0.5f * x * x);
}

NS_KERNEL(gelu)
{
    a->y[i] = a->x[i] * ns_normal_share(a->x[i], ns_normal_density(a->x[i]));
}

NS_KERNEL(gelu_grad)
{
    float x = a->x[i], density = ns_normal_density(x);
    a->y[i] *= ns_normal_share(x, density) + x * density;
}

/* Grid: rows × size. z = x + y, where y has `period` rows and repeats. */
typedef struct {
    const float *x, *y;
    int period, size;
    float *z;
} ns_add_repeated_args;

NS_KERNEL(add_repeated)
{
    a->z[i] = a->x[i] + a->y[(int64_t)((int)row % a->period) * a->size + column];
}

/* In place. Each factor serves `run` rows. */
typedef struct {
    const float *factors;
    int run;
    float *x;
} ns_scale_rows_args;

NS_KERNEL(scale_rows)
{
    a->x[i] *= a->factors[(int)row / a->run];
}

#endif
