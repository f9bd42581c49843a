/* Batch normalisation of NHWC pictures, in steps between which the ranks add their sums. */
#ifndef NS_KERNELS_NORM_H
#define NS_KERNELS_NORM_H

#include "kernels/kernel.h"

#define NS_NORM_EPSILON 1e-5f
#define NS_NORM_MOMENTUM 0.1f

typedef struct {
    const int32_t *owners; /* [pictures]; NS_PADDING leaves one out */
    int height, width, channels;
} ns_norm_batch;

/* Grid: lines of all pictures × channels. sums[line] = [Σ u, Σ u x, Σ 1][channels] */
typedef struct {
    ns_norm_batch batch;
    const float *u, *x;
    float *sums;
} ns_channel_sums_args;

NS_KERNEL(channel_sums)
{
    int64_t channels = a->batch.channels, first = row * a->batch.width * channels + column;
    float plain = 0.0f, product = 0.0f;
    int64_t place = 0;
    do {
        float u = a->u[first + place * channels];
        plain += u;
        product += u * a->x[first + place * channels];
    } while (++place < a->batch.width);
    float live = (float)(a->batch.owners[(int)row / a->batch.height] != NS_PADDING);
    a->sums[3 * row * channels + column] = live * plain;
    a->sums[(3 * row + 1) * channels + column] = live * product;
    a->sums[(3 * row + 2) * channels + column] = live * (float)a->batch.width;
}

/* Grid: 1 × channels. y = scale · x + shift. */
typedef struct {
    int channels;
    const float *sums; /* of x over all ranks; NULL takes the running statistics */
    int track;         /* moves those towards the batch's */
    const float *gain, *bias;
    float *running_mean, *running_variance;
    float *factors; /* [scale, shift, mean, 1 / deviation][channels] */
} ns_norm_factors_args;

NS_KERNEL(norm_factors)
{
    int64_t channels = a->channels;
    float mean = a->running_mean[i], variance = a->running_variance[i];
    if (a->sums) {
        float count = a->sums[2 * channels + i];
        float own_mean = a->sums[i] / count;
        float own = ns_clamp(a->sums[channels + i] / count - own_mean * own_mean, 0.0f, INFINITY);
        if (a->track && count > 1.0f) {
            a->running_mean[i] += NS_NORM_MOMENTUM * (own_mean - mean);
            a->running_variance[i] += NS_NORM_MOMENTUM * (own * count / (count - 1.0f) - variance);
        }
        mean = own_mean;
        variance = own;
    }
    float inverse = 1.0f / sqrtf(variance + NS_NORM_EPSILON);
    a->factors[i] = a->gain[i] * inverse;
    a->factors[channels + i] = a->bias[i] - a->gain[i] * inverse * mean;
    a->factors[2 * channels + i] = mean;
    a->factors[3 * channels + i] = inverse;
}

/* Grid: pixels × channels. */
typedef struct {
    const float *x, *scale, *shift;
    float *y;
} ns_scale_channels_args;

NS_KERNEL(scale_channels)
{
    a->y[i] = a->scale[column] * a->x[i] + a->shift[column];
}

/* Grid: 1 × channels. dx = scale · (dy − mean dy − x̂ · mean(dy x̂)) = scale · dy + slope · x +
 * offset */
typedef struct {
    int channels;
    const float *sums; /* of dy and x over all ranks */
    const float *factors;
    float share; /* of the parameters' gradients that this rank adds */
    float *gain_grad, *bias_grad;
    float *slopes; /* [slope, offset][channels] */
} ns_norm_grad_factors_args;

NS_KERNEL(norm_grad_factors)
{
    int64_t channels = a->channels;
    float scale = a->factors[i], mean = a->factors[2 * channels + i];
    float inverse = a->factors[3 * channels + i], count = a->sums[2 * channels + i];
    float plain = a->sums[i], normalised = (a->sums[channels + i] - mean * plain) * inverse;
    a->gain_grad[i] += a->share * normalised;
    a->bias_grad[i] += a->share * plain;
    a->slopes[i] = -scale * inverse * normalised / count;
    a->slopes[channels + i] = -scale * plain / count - a->slopes[i] * mean;
}

/* Grid: pixels × channels, in place. */
typedef struct {
    ns_norm_batch batch;
    const float *x, *scale, *slopes;
    float *grad;
} ns_norm_grad_args;

NS_KERNEL(norm_grad)
{
    int picture = (int)row / (a->batch.height * a->batch.width);
    a->grad[i] = (float)(a->batch.owners[picture] != NS_PADDING) *
                 (a->scale[column] * a->grad[i] + a->slopes[column] * a->x[i] +
                  a->slopes[a->batch.channels + column]);
}

#endif
