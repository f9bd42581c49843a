/* Mask2Former's costs and losses, which compare masks at random points. Point n of a key has the
 * key's draws 2n and 2n + 1 as x and y, in fractions of the image. */
#ifndef NS_KERNELS_VISION_MASKS_H
#define NS_KERNELS_VISION_MASKS_H

#include "kernels/nn/bilinear.h"

/* The ground-truth masks of one image. */
typedef struct {
    ns_extent size;
    const int16_t *places; /* [height][width]: the mask of each pixel, or −1. NULL for boxes */
    const int32_t *boxes;  /* [masks][x1, y1, x2, y2] */
} ns_true_masks;

NS_PORTABLE ns_span ns_point_span(uint64_t key, int draw, int size)
{
    return ns_span_at(ns_keyed_unit(key, (uint32_t)draw) * (float)size - 0.5f, size);
}

NS_PORTABLE ns_taps ns_point_taps(uint64_t key, int point, ns_extent size)
{
    return ns_taps_of(ns_point_span(key, 2 * point + 1, size.height),
                      ns_point_span(key, 2 * point, size.width), size.width);
}

NS_PORTABLE float ns_share_within(ns_span span, int first, int end)
{
    return span.weights[0] * (float)((span.at[0] >= first) & (span.at[0] < end)) +
           span.weights[1] * (float)((span.at[1] >= first) & (span.at[1] < end));
}

NS_PORTABLE float ns_gt_at(const ns_true_masks *gt, int mask, uint64_t key, int point)
{
    ns_span y = ns_point_span(key, 2 * point + 1, gt->size.height);
    ns_span x = ns_point_span(key, 2 * point, gt->size.width);
    if (!gt->places) {
        const int32_t *box = gt->boxes + (int64_t)4 * mask;
        return ns_share_within(x, box[0], box[2]) * ns_share_within(y, box[1], box[3]);
    }
    ns_taps taps = ns_taps_of(y, x, gt->size.width);
    float sum = 0.0f;
    for (int tap = 0; tap < 4; tap++)
        sum += (float)(gt->places[taps.at[tap]] == mask) * taps.weights[tap];
    return sum;
}

/* Grid: points × 1. y[points][channels] */
typedef struct {
    uint64_t key;
    ns_extent size;
    int channels;
    const float *map;
    float *y;
} ns_sample_pixels_args;

NS_TEAM_KERNEL(sample_pixels)
{
    ns_taps taps = ns_point_taps(a->key, (int)row, a->size);
    NS_EACH(c, a->channels)
        a->y[row * a->channels + c] = ns_read_taps(a->map + c, taps, a->channels);
}

/* Grid: points × (masks + 1). The last column is 1. */
typedef struct {
    uint64_t key;
    ns_true_masks gt;
    int masks;
    float *y;
} ns_sample_truth_args;

NS_KERNEL(sample_truth)
{
    a->y[i] = column == a->masks ? 1.0f : ns_gt_at(&a->gt, column, a->key, (int)row);
}

typedef struct {
    float probability, softplus;
} ns_softened;

NS_PORTABLE ns_softened ns_soften(float logit)
{
    float small = ns_fast_exp(-fabsf(logit));
    ns_softened both = {(logit < 0.0f ? small : 1.0f) / (1.0f + small),
                        (logit < 0.0f ? 0.0f : logit) + ns_fast_log(1.0f + small)};
    return both;
}

/* The logits become their softplus. */
typedef struct {
    float *logits, *probabilities;
} ns_soften_args;

NS_KERNEL(soften)
{
    ns_softened both = ns_soften(a->logits[i]);
    a->probabilities[i] = both.probability;
    a->logits[i] = both.softplus;
}

/* A mask's loss is taken at the `uncertain` of its first `candidates` points whose logits are
 * nearest 0, ties included, and at all its other points:
 *
 *     L = bce_scale · mean BCE + dice_scale · (1 − (2 Σ p t + 1) / (Σ p + Σ t + 1)) */
typedef struct {
    uint64_t key; /* row n's points are those of its sub-key n */
    ns_extent size;
    int points, candidates, uncertain;
    ns_true_masks gt;
    int masks; /* row n stands for the ground-truth mask n % masks */
    float bce_scale, dice_scale;
    const float *logits;      /* [rows][height][width] */
    float *sampled, *targets; /* [rows][points], to work in */
    float *loss, *grad;       /* [rows], and added to like the logits */
} ns_mask_loss_args;

typedef ns_mask_loss_args ns_sample_logits_args;

/* Grid: rows × points. */
NS_KERNEL(sample_logits)
{
    ns_taps taps = ns_point_taps(ns_subkey(a->key, (uint64_t)row), column, a->size);
    a->sampled[i] = ns_read_taps(a->logits + row * a->size.height * a->size.width, taps, 1);
}

/* A bound that just `wanted` of the values' sizes keep. Positive floats sort like their bits. */
NS_IN_TEAM float ns_bound_of_smallest(const float *values, int count, int wanted)
{
    union {
        int32_t bits;
        float real;
    } bound;
    int32_t low = -1, high = 0x7f800000;
    while (high - low > 1) {
        bound.bits = low + (high - low) / 2;
        float limit = bound.real, within = 0.0f;
        NS_EACH_SUMMING(at, count, within)
            within += fabsf(values[at]) <= limit ? 1.0f : 0.0f;
        within = ns_team_sum(within);
        high = within >= (float)wanted ? bound.bits : high;
        low = within <= (float)wanted ? bound.bits : low;
    }
    bound.bits = high;
    return wanted > 0 ? bound.real : -1.0f;
}

/* Grid: rows × 1, after sample_logits. */
NS_TEAM_KERNEL(mask_loss)
{
    uint64_t key = ns_subkey(a->key, (uint64_t)row);
    float *sampled = a->sampled + row * a->points, *targets = a->targets + row * a->points;
    float bound = ns_bound_of_smallest(sampled, a->candidates, a->uncertain);
    NS_EACH_IN_TURN(at, a->points) {
        int used = at >= a->candidates || !(fabsf(sampled[at]) > bound);
        targets[at] = used ? ns_gt_at(&a->gt, (int)row % a->masks, key, at) : -1.0f;
    }
    float count = 0.0f, bce = 0.0f, shared = 0.0f, total = 0.0f;
    NS_EACH_SUMMING(at, a->points, count, bce, shared, total) {
        float target = targets[at], used = target < 0.0f ? 0.0f : 1.0f;
        ns_softened both = ns_soften(sampled[at]);
        count += used;
        bce += used * (both.softplus - target * sampled[at]);
        shared += used * both.probability * target;
        total += used * (both.probability + target);
        sampled[at] = both.probability;
    }
    float mean_scale = a->bce_scale / ns_team_sum(count);
    float top = 2.0f * ns_team_sum(shared) + 1.0f, bottom = ns_team_sum(total) + 1.0f;
    float loss = mean_scale * ns_team_sum(bce) + a->dice_scale * (1.0f - top / bottom);
    if (NS_MEMBER == 0)
        a->loss[row] = loss;
    float *grad = a->grad + row * a->size.height * a->size.width;
    NS_EACH_IN_TURN(at, a->points) {
        float p = sampled[at], target = targets[at];
        if (target < 0.0f)
            continue;
        float slope = mean_scale * (p - target) +
                      a->dice_scale / bottom * (top / bottom - 2.0f * target) * p * (1.0f - p);
        ns_taps taps = ns_point_taps(key, at, a->size);
        for (int tap = 0; tap < 4; tap++)
            ns_scatter(grad + taps.at[tap], slope * taps.weights[tap]);
    }
}

/* Grid: rows × classes. L = −Σ weight · ln q[label] */
typedef struct {
    const float *log_q, *weights;
    const int32_t *labels;
    float *loss, *grad;
} ns_picked_loss_args;

NS_KERNEL(picked_loss)
{
    float grad = a->labels[row] == column ? -a->weights[row] : 0.0f;
    a->grad[i] = grad;
    a->loss[i] = grad != 0.0f ? grad * a->log_q[i] : 0.0f;
}

#endif
