/* Kernels that train the proxies' encoders.
 *
 * NT-Xent (Chen et al., 2020) over the 2B views z of a batch, of which 2k and 2k + 1 show the same
 * image. A view is the record [z (dims, of length 1), 1], or all zero if it is padding.
 *
 *     e_ij = exp((z_i · z_j − 1) / τ) for j ≠ i     Z_i = Σ_j e_ij     i′ is the partner of i
 *     L = −Σ_i ln(e_ii′ / Z_i) / 2B
 *     ∂L/∂z_i = Σ_j (e_ij / Z_i + e_ij / Z_j − 2 [j = i′]) z_j / (2B τ) */
#ifndef NS_KERNELS_GROUNDING_ENCODERS_H
#define NS_KERNELS_GROUNDING_ENCODERS_H

#include "kernels/kernel.h"

#define NS_ENCODER_KERNELS(X) \
    X(contrast_pack, 2)       \
    X(contrast_terms, 8)      \
    X(contrast_slopes, 16)    \
    X(scale, 1)               \
    X(recolour, 40)

/* Grid: views × (dims + 1). */
typedef struct {
    int dims;
    const int32_t *examples; /* [views / 2] */
    const float *z;
    float *records;
} ns_contrast_pack_args;

NS_KERNEL(contrast_pack)
{
    if (a->examples[row / 2] == NS_PADDING)
        a->records[i] = 0.0f;
    else
        a->records[i] = column < a->dims ? a->z[row * a->dims + column] : 1.0f;
}

/* Grid: all views j × the views i = first + column. */
typedef struct {
    int dims, first;
    float temperature;
    const float *records; /* of all views */
    float *terms;
    /* contrast_slopes only */
    const ns_step_state *step;
    const float *totals; /* [all views] Z */
    float *loss;         /* [columns] */
} ns_contrast_terms_args;

typedef ns_contrast_terms_args ns_contrast_slopes_args;

/* Turns the records' dot products, z_i · z_j + 1, into e_ij. */
NS_KERNEL(contrast_terms)
{
    float counts = a->records[row * (a->dims + 1) + a->dims] * (float)(row != a->first + column);
    a->terms[i] = counts * ns_fast_exp((a->terms[i] - 2.0f) / a->temperature);
}

/* Turns e_ij into the factor of z_j in ∂L/∂z_i. */
NS_KERNEL(contrast_slopes)
{
    int64_t own = a->first + column;
    float scale = 0.5f * a->step->mean_scale * a->records[own * (a->dims + 1) + a->dims];
    float share = a->terms[i] / a->totals[own], slope = share + a->terms[i] / a->totals[row];
    if (row == (own ^ 1)) {
        a->loss[column] = scale > 0.0f ? -scale * logf(share) : 0.0f;
        slope -= 2.0f;
    }
    a->terms[i] = scale * slope / a->temperature;
}

/* x *= factor */
typedef struct {
    float factor;
    float *x;
} ns_scale_args;

NS_KERNEL(scale)
{
    a->x[i] *= a->factor;
}

/* Grid: (images · channels) × pixels. Each channel of each image becomes a weighted mean of its
 * channels, with random weights u⁴. So greys stay, and colours become any other. */
typedef struct {
    const float *x;
    const uint64_t *keys; /* one an image */
    uint64_t purpose;
    int channels, pixels;
    float *y;
} ns_recolour_args;

NS_KERNEL(recolour)
{
    int64_t image = row / a->channels, at = (image * a->pixels + column) * a->channels;
    int channel = (int)(row % a->channels);
    float sum = 0.0f, total = 0.0f;
    for (int from = 0; from < a->channels; from++) {
        float u =
            ns_keyed_unit(a->keys[image] ^ a->purpose, (uint32_t)(channel * a->channels + from));
        float weight = u * u * u * u;
        sum += weight * a->x[at + from];
        total += weight;
    }
    a->y[at + channel] = sum / total;
}

#endif
