/* Reparameterised draws: Gaussian latents, and symbols by the Gumbel-softmax. */
#ifndef NS_KERNELS_NN_LATENT_H
#define NS_KERNELS_NN_LATENT_H

#include "kernels/kernel.h"

/* Grid: rows × dims. u = μ + σ ε, and the loss weight · ½ (μ² + σ² − 1 − ln σ²) for each row that
 * has an owner, as a mean over the global batch's examples. */
typedef struct {
    const ns_step_state *step;
    const int32_t *owners;
    const uint64_t *keys;
    int dims;
    float weight;
    const float *moments; /* [rows][μ, then ln σ²] */
    float *u;             /* or its gradient */
    float *loss;          /* [rows][dims] */
    float *grad;          /* like moments: the loss's own, and in the backward pass u's */
} ns_draw_latent_args;

typedef ns_draw_latent_args ns_draw_latent_grad_args;

NS_PORTABLE float ns_latent_offset(const ns_draw_latent_args *a, int64_t row, int column)
{
    return ns_fast_exp(0.5f * a->moments[(2 * row + 1) * a->dims + column]) *
           ns_keyed_normal(ns_subkey(a->keys[row], NS_FOR_LATENT), (uint32_t)column);
}

NS_KERNEL(draw_latent)
{
    int64_t at = 2 * row * a->dims + column;
    float mean = a->moments[at], log_variance = a->moments[at + a->dims];
    float variance = ns_fast_exp(log_variance);
    float scale = (float)(a->owners[row] != NS_PADDING) * a->weight * a->step->mean_scale;
    a->u[i] = mean + ns_latent_offset(a, row, column);
    a->loss[i] = 0.5f * scale * (mean * mean + variance - 1.0f - log_variance);
    a->grad[at] = scale * mean;
    a->grad[at + a->dims] = 0.5f * scale * (variance - 1.0f);
}

NS_KERNEL(draw_latent_grad)
{
    int64_t at = 2 * row * a->dims + column;
    a->grad[at] = a->u[i];
    a->grad[at + a->dims] = 0.5f * a->u[i] * ns_latent_offset(a, row, column);
}

/* Grid: rows × groups. A group of slots draws one of its worlds z:
 *     w = softmax((ln q(z) + g_z) / τ),  y_s(v) = Σ_{z_s = v} w_z
 * with Gumbel noise g. A hard draw gives the likeliest world's one-hots, and the gradient of w. */
typedef struct {
    const ns_step_state *step;
    const uint64_t *keys;
    const int32_t *first; /* [slots + 1] where each slot's values begin in a row */
    int slots, group, hard;
    const float *log_q;
    float *y; /* or its gradient */
    float *grad;
} ns_gumbel_args;

typedef ns_gumbel_args ns_gumbel_grad_args;

/* One cell's share of the arguments. */
typedef struct {
    const int32_t *first;
    int slots, worlds;
    int64_t row_start;
    uint64_t key;
} ns_world_draw;

NS_PORTABLE ns_world_draw ns_world_draw_at(const ns_gumbel_args *a, int64_t row, int column)
{
    ns_world_draw draw = {a->first + (int64_t)column * a->group, a->group, 1,
                          row * a->first[a->slots],
                          ns_subkey(ns_subkey(a->keys[row], NS_FOR_SAMPLER), (uint64_t)column)};
    for (int slot = 0; slot < draw.slots; slot++)
        draw.worlds *= draw.first[slot + 1] - draw.first[slot];
    return draw;
}

/* Σ_s x_s(z_s) */
NS_PORTABLE float ns_world_sum(const ns_world_draw *draw, const float *x, int world)
{
    float sum = 0.0f;
    for (int slot = 0; slot < draw->slots; slot++) {
        int size = draw->first[slot + 1] - draw->first[slot];
        sum += x[draw->row_start + draw->first[slot] + world % size];
        world /= size;
    }
    return sum;
}

NS_PORTABLE void ns_world_add(const ns_world_draw *draw, float *x, int world, float amount)
{
    for (int slot = 0; slot < draw->slots; slot++) {
        int size = draw->first[slot + 1] - draw->first[slot];
        x[draw->row_start + draw->first[slot] + world % size] += amount;
        world /= size;
    }
}

NS_PORTABLE float ns_world_score(const ns_gumbel_args *a, const ns_world_draw *draw, int world)
{
    float noise = -logf(-logf(ns_keyed_unit(draw->key, (uint32_t)world)));
    return (ns_world_sum(draw, a->log_q, world) + noise) / a->step->relaxation;
}

/* Clears the group's part of x, and returns ln Σ exp score. */
NS_PORTABLE float ns_begin_draw(const ns_gumbel_args *a, const ns_world_draw *draw, float *x,
                                int *best)
{
    for (int at = draw->first[0]; at < draw->first[draw->slots]; at++)
        x[draw->row_start + at] = 0.0f;
    float top = ns_world_score(a, draw, *best = 0), sum = 1.0f;
    for (int world = 1; world < draw->worlds; world++) {
        float score = ns_world_score(a, draw, world);
        sum = score > top ? sum * expf(top - score) + 1.0f : sum + expf(score - top);
        *best = score > top ? world : *best;
        top = score > top ? score : top;
    }
    return top + logf(sum);
}

NS_KERNEL(gumbel)
{
    ns_world_draw draw = ns_world_draw_at(a, row, column);
    int best;
    float log_total = ns_begin_draw(a, &draw, a->y, &best);
    if (a->hard)
        ns_world_add(&draw, a->y, best, 1.0f);
    for (int world = 0; !a->hard && world < draw.worlds; world++)
        ns_world_add(&draw, a->y, world, expf(ns_world_score(a, &draw, world) - log_total));
}

NS_KERNEL(gumbel_grad)
{
    ns_world_draw draw = ns_world_draw_at(a, row, column);
    int best;
    float log_total = ns_begin_draw(a, &draw, a->grad, &best), mean = 0.0f;
    for (int world = 0; world < draw.worlds; world++)
        mean +=
            expf(ns_world_score(a, &draw, world) - log_total) * ns_world_sum(&draw, a->y, world);
    for (int world = 0; world < draw.worlds; world++)
        ns_world_add(&draw, a->grad, world,
                     expf(ns_world_score(a, &draw, world) - log_total) *
                         (ns_world_sum(&draw, a->y, world) - mean) / a->step->relaxation);
}

#endif
