/* Multi-scale deformable attention (Zhu et al., ICLR 2021). The tokens of an image are the pixels
 * of all levels. Each head of a token reads a few places around it in every level. */
#ifndef NS_KERNELS_VISION_DEFORMABLE_H
#define NS_KERNELS_VISION_DEFORMABLE_H

#include "kernels/nn/bilinear.h"

#define NS_LEVELS 3
#define NS_LEVEL_SAMPLES 4
#define NS_SAMPLES (NS_LEVELS * NS_LEVEL_SAMPLES)

typedef struct {
    ns_extent sizes[NS_LEVELS];
    int first[NS_LEVELS + 1]; /* token of each, and their total */
} ns_levels;

/* Grid: (images · heads) × tokens. */
typedef struct {
    ns_levels levels;
    int heads, size;      /* of a head */
    const float *values;  /* [images][tokens][heads][size] */
    const float *offsets; /* [images][tokens][heads][NS_SAMPLES][x, y], in pixels of the level */
    const float *logits;  /* [images][tokens][heads][NS_SAMPLES] */
    float *y;             /* like the values; backward, its gradient */
    float *values_grad, *offsets_grad, *logits_grad; /* the first is added to */
} ns_deform_args;

typedef ns_deform_args ns_deform_grad_args;

typedef struct {
    int64_t own, image_start; /* among all heads of all tokens */
    float weights[NS_SAMPLES], x[NS_SAMPLES], y[NS_SAMPLES];
} ns_samples;

NS_PORTABLE void ns_place_samples(const ns_deform_args *a, int row, int token, ns_samples *s)
{
    const ns_levels *levels = &a->levels;
    s->image_start =
        (int64_t)(row / a->heads) * levels->first[NS_LEVELS] * a->heads + row % a->heads;
    s->own = s->image_start + (int64_t)token * a->heads;
    const float *logits = a->logits + s->own * (int64_t)NS_SAMPLES;
    const float *offsets = a->offsets + s->own * 2 * (int64_t)NS_SAMPLES;
    float top = logits[0], sum = 0.0f;
    for (int at = 1; at < NS_SAMPLES; at++)
        top = logits[at] > top ? logits[at] : top;
    NS_KEEP_LOOP for (int at = 0; at < NS_SAMPLES; at++) s->weights[at] =
        ns_fast_exp(logits[at] - top);
    for (int at = 0; at < NS_SAMPLES; at++)
        sum += s->weights[at];

    int first = levels->first[0];
    ns_extent own_level = levels->sizes[0];
    for (int level = 1; level < NS_LEVELS; level++) {
        own_level = token >= levels->first[level] ? levels->sizes[level] : own_level;
        first = token >= levels->first[level] ? levels->first[level] : first;
    }
    int line = (token - first) / own_level.width;
    float x = ((float)((token - first) % own_level.width) + 0.5f) / (float)own_level.width;
    float y = ((float)line + 0.5f) / (float)own_level.height;
    for (int64_t at = 0; at < (int64_t)NS_SAMPLES; at++) {
        ns_extent size = levels->sizes[at / NS_LEVEL_SAMPLES];
        s->weights[at] *= 1.0f / sum;
        s->x[at] = x * (float)size.width - 0.5f + offsets[2 * at];
        s->y[at] = y * (float)size.height - 0.5f + offsets[2 * at + 1];
    }
}

NS_IN_TEAM void ns_deform_head(const ns_deform_args *a, int row, int token, int channels)
{
    ns_samples s;
    ns_place_samples(a, row, token, &s);
    int64_t stride = (int64_t)a->heads * channels;
    float *y = a->y + s.own * channels;
    NS_EACH(c, channels)
        y[c] = 0.0f;
    for (int at = 0; at < NS_SAMPLES; at++) {
        int level = at / NS_LEVEL_SAMPLES;
        ns_extent size = a->levels.sizes[level];
        ns_taps taps = ns_taps_of(ns_span_at(s.y[at], size.height), ns_span_at(s.x[at], size.width),
                                  size.width);
        const float *map = a->values + s.image_start * channels + a->levels.first[level] * stride;
        float weight = s.weights[at];
        NS_EACH(c, channels)
            y[c] += weight * ns_read_taps(map + c, taps, stride);
    }
}

NS_IN_TEAM void ns_deform_head_grad(const ns_deform_args *a, int row, int token, int channels)
{
    ns_samples s;
    ns_place_samples(a, row, token, &s);
    int64_t stride = (int64_t)a->heads * channels, first = s.own * (int64_t)NS_SAMPLES;
    const float *dy = a->y + s.own * channels;
    float weight_grads[NS_SAMPLES], mean_grad = 0.0f; /* ∂/∂ weight, and its mean */
    for (int at = 0; at < NS_SAMPLES; at++) {
        int level = at / NS_LEVEL_SAMPLES;
        ns_extent size = a->levels.sizes[level];
        ns_span y = ns_span_at(s.y[at], size.height), x = ns_span_at(s.x[at], size.width);
        ns_taps taps = ns_taps_of(y, x, size.width);
        int64_t map = s.image_start * channels + a->levels.first[level] * stride;
        const float *values = a->values + map;
        float weight_grad = 0.0f, across = 0.0f, down = 0.0f;
        NS_EACH_SUMMING(c, channels, weight_grad, across, down) {
            float v0 = values[taps.at[0] * stride + c], v1 = values[taps.at[1] * stride + c];
            float v2 = values[taps.at[2] * stride + c], v3 = values[taps.at[3] * stride + c];
            float upper = dy[c] * (x.weights[0] * v0 + x.weights[1] * v1),
                  lower = dy[c] * (x.weights[0] * v2 + x.weights[1] * v3);
            weight_grad += y.weights[0] * upper + y.weights[1] * lower;
            down += y.slopes[0] * upper + y.slopes[1] * lower;
            across += dy[c] * (y.weights[0] * (x.slopes[0] * v0 + x.slopes[1] * v1) +
                               y.weights[1] * (x.slopes[0] * v2 + x.slopes[1] * v3));
        }
        for (int tap = 0; tap < 4; tap++) {
            float *grad = a->values_grad + map + taps.at[tap] * stride,
                  weight = s.weights[at] * taps.weights[tap];
            NS_EACH(c, channels)
                ns_scatter(grad + c, weight * dy[c]);
        }
        weight_grads[at] = ns_team_sum(weight_grad);
        mean_grad += s.weights[at] * weight_grads[at];
        across = ns_team_sum(across);
        down = ns_team_sum(down);
        if (NS_MEMBER == 0) {
            a->offsets_grad[2 * (first + at)] = s.weights[at] * across;
            a->offsets_grad[2 * (first + at) + 1] = s.weights[at] * down;
        }
    }
    for (int at = 0; NS_MEMBER == 0 && at < NS_SAMPLES; at++)
        a->logits_grad[first + at] = s.weights[at] * (weight_grads[at] - mean_grad);
}

/* Loops this short need their length built in. */
#define NS_BY_HEAD_SIZE(body)                        \
    (a->size == 32   ? body(a, (int)row, column, 32) \
     : a->size == 16 ? body(a, (int)row, column, 16) \
                     : body(a, (int)row, column, a->size))

NS_TEAM_KERNEL(deform)
{
    NS_BY_HEAD_SIZE(ns_deform_head);
}

NS_TEAM_KERNEL(deform_grad)
{
    NS_BY_HEAD_SIZE(ns_deform_head_grad);
}

#endif
