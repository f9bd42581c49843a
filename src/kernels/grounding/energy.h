/* A classifier as an energy model, with the log-density f(x) = Σ_concepts ln Σ_v exp a(x)_v. */
#ifndef NS_KERNELS_GROUNDING_ENERGY_H
#define NS_KERNELS_GROUNDING_ENERGY_H

#include "kernels/grounding/diagram.h"

/* Grid: images × 1. L = linear · f + square · f², as a mean over the global batch's images. */
typedef struct {
    const ns_step_state *step; /* NULL: a sum */
    const int32_t *owners;     /* [images]; NS_PADDING leaves one out */
    const int32_t *first;      /* [concepts + 1] where each concept's logits begin */
    int concepts;
    float linear, square;
    const float *logits;
    float *loss, *grad;
} ns_energy_loss_args;

NS_KERNEL(energy_loss)
{
    int values = a->first[a->concepts];
    const float *logits = a->logits + row * values;
    float *grad = a->grad + row * values, density = 0.0f;
    for (int c = 0; c < a->concepts; c++) {
        int first = a->first[c], end = a->first[c + 1];
        float top = logits[first + ns_argmax(logits + first, end - first)], sum = 0.0f;
        for (int at = first; at < end; at++)
            sum += grad[at] = expf(logits[at] - top);
        for (int at = first; at < end; at++)
            grad[at] /= sum;
        density += top + logf(sum);
    }
    float scale = a->owners[row] == NS_PADDING ? 0.0f : a->step ? a->step->entity_scale : 1.0f;
    a->loss[row] = scale * (a->linear + a->square * density) * density;
    for (int at = 0; at < values; at++)
        grad[at] *= scale * (a->linear + 2.0f * a->square * density);
}

/* Grid: images × values. L = −weight Σ q(v | x′) ln q(v | x), as the same mean. */
typedef struct {
    const ns_step_state *step;
    const int32_t *owners;
    float weight;
    const float *log_q, *augmented_log_q;
    float *loss; /* also its own gradient by augmented_log_q */
    float *grad;
} ns_invariance_loss_args;

NS_KERNEL(invariance_loss)
{
    float scale = (float)(a->owners[row] != NS_PADDING) * a->weight * a->step->entity_scale;
    a->grad[i] = -scale * ns_fast_exp(a->augmented_log_q[i]);
    a->loss[i] = a->grad[i] * a->log_q[i];
}

/* Grid: images × their values. Each comes from its place in the buffer, or with probability
 * `restart` from uniform noise. */
typedef struct {
    const float *buffer;
    const int32_t *places; /* or NS_PADDING */
    const uint64_t *keys;
    int size;
    float restart;
    float *x;
} ns_draw_negatives_args;

NS_KERNEL(draw_negatives)
{
    int64_t place = a->places[row];
    int anew = place == NS_PADDING || ns_keyed_unit(a->keys[row], 0) < a->restart;
    a->x[i] = anew ? ns_keyed_unit(a->keys[row], (uint32_t)column + 1)
                   : a->buffer[place * a->size + column];
}

/* The same grid. The places differ. */
typedef struct {
    const float *x;
    const int32_t *places;
    int size;
    float *buffer;
} ns_keep_negatives_args;

NS_KERNEL(keep_negatives)
{
    int64_t place = a->places[row];
    if (place != NS_PADDING)
        a->buffer[place * a->size + column] = a->x[i];
}

/* The same grid. x ← clip(x + size · ∇f + noise · ε, 0, 1) */
typedef struct {
    const float *grad;
    const uint64_t *keys;
    uint64_t step_key;
    float size, noise;
    float *x;
} ns_langevin_step_args;

NS_KERNEL(langevin_step)
{
    float push = a->size * a->grad[i] +
                 a->noise * ns_keyed_normal(a->keys[row] ^ a->step_key, (uint32_t)column);
    a->x[i] = ns_clamp(a->x[i] + push, 0.0f, 1.0f);
}

#endif
