/* Batch normalisation of NHWC images, in steps between which the ranks add their sums. Group
 * normalisation is the same for one image, with the sums of `group` channels pooled. */
#ifndef NS_KERNELS_NN_NORM_H
#define NS_KERNELS_NN_NORM_H

#include "kernels/kernel.h"

#define NS_NORM_EPSILON 1e-5f
#define NS_NORM_MOMENTUM 0.1f

typedef struct {
    const int32_t *owners; /* [images], or NULL; NS_PADDING leaves one out */
    int height, width, channels;
} ns_norm_batch;

NS_PORTABLE float ns_counts(const ns_norm_batch *batch, int image)
{
    return (float)(!batch->owners || batch->owners[image] != NS_PADDING);
}

/* Grid: lines of all images × channels. sums[line] = [Σ u, Σ u x, Σ 1][channels] */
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
    float live = ns_counts(&a->batch, (int)row / a->batch.height);
    a->sums[3 * row * channels + column] = live * plain;
    a->sums[(3 * row + 1) * channels + column] = live * product;
    a->sums[(3 * row + 2) * channels + column] = live * (float)a->batch.width;
}

/* Grid: 1 × channels. y = scale · x + shift. */
typedef struct {
    int channels, group;
    const float *sums; /* of x over all ranks; NULL takes the running statistics */
    int track;         /* moves those towards the batch's */
    const float *gain, *bias;
    float *running_mean, *running_variance; /* NULL if neither taken nor moved */
    float *factors;                         /* [scale, shift, mean, 1 / deviation][channels] */
} ns_norm_factors_args;

NS_KERNEL(norm_factors)
{
    int64_t channels = a->channels;
    float mean = a->sums ? 0.0f : a->running_mean[i];
    float variance = a->sums ? 0.0f : a->running_variance[i];
    if (a->sums) {
        float count = a->sums[2 * channels + i] * (float)a->group;
        for (int64_t first = i - i % a->group, c = first; c < first + a->group; c++) {
            mean += a->sums[c] / count;
            variance += a->sums[channels + c] / count;
        }
        variance = ns_clamp(variance - mean * mean, 0.0f, INFINITY);
        if (a->track && count > 1.0f) {
            a->running_mean[i] += NS_NORM_MOMENTUM * (mean - a->running_mean[i]);
            a->running_variance[i] +=
                NS_NORM_MOMENTUM * (variance * count / (count - 1.0f) - a->running_variance[i]);
        }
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

/* y = (x − mean) · scale. The difference comes first, and is exact near a large mean. */
typedef struct {
    const float *x, *mean, *scale; /* no mean: 0 */
    float *y;
} ns_standardise_columns_args;

NS_KERNEL(standardise_columns)
{
    a->y[i] = (a->x[i] - (a->mean ? a->mean[column] : 0.0f)) * a->scale[column];
}

/* Grid: 1 × channels. dx = scale · (dy − mean dy − x̂ · mean(dy x̂)) = scale · dy + slope · x +
 * offset */
typedef struct {
    int channels, group;
    const float *sums; /* of dy and x over all ranks */
    const float *factors;
    float share; /* of the parameters' gradients that this rank adds */
    float *gain_grad, *bias_grad;
    float *slopes; /* [slope, offset][channels] */
} ns_norm_grad_factors_args;

NS_KERNEL(norm_grad_factors)
{
    int64_t channels = a->channels;
    float mean = a->factors[2 * channels + i], inverse = a->factors[3 * channels + i];
    float count = a->sums[2 * channels + i] * (float)a->group, plain = 0.0f, along = 0.0f;
    for (int64_t first = i - i % a->group, c = first; c < first + a->group; c++) {
        plain += a->factors[c] * a->sums[c];
        along += a->factors[c] * (a->sums[channels + c] - mean * a->sums[c]) * inverse;
    }
    a->gain_grad[i] += a->share * (a->sums[channels + i] - mean * a->sums[i]) * inverse;
    a->bias_grad[i] += a->share * a->sums[i];
    a->slopes[i] = -inverse * along / count;
    a->slopes[channels + i] = -plain / count - a->slopes[i] * mean;
}

/* Grid: pixels × channels, in place. */
typedef struct {
    ns_norm_batch batch;
    const float *x, *scale, *slopes;
    float *grad;
} ns_norm_grad_args;

NS_KERNEL(norm_grad)
{
    int image = (int)row / (a->batch.height * a->batch.width);
    a->grad[i] =
        ns_counts(&a->batch, image) * (a->scale[column] * a->grad[i] + a->slopes[column] * a->x[i] +
                                       a->slopes[a->batch.channels + column]);
}

#endif
