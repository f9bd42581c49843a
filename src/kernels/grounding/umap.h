/* One epoch of UMAP's layout.
 *
 * All forces act at the positions that the last epoch left. Unlike the usual racing updates, that
 * gives the same result on any number of threads and ranks. It also keeps the pulls along an edge
 * equal and opposite; without that, clusters drift apart too slowly. */
#ifndef NS_KERNELS_GROUNDING_UMAP_H
#define NS_KERNELS_GROUNDING_UMAP_H

#include "kernels/kernel.h"

#define NS_UMAP_STRIDE 8 /* floats a position; unused dimensions stay 0 */
#define NS_UMAP_NEGATIVES 5

/* Similarity in the layout is 1 / (1 + a d^(2b)); these fit a minimum distance of 0. */
#define NS_UMAP_A 1.9328f
#define NS_UMAP_B 0.7905f

/* Grid: points × 1. */
typedef struct {
    int64_t first;             /* the point of row 0 */
    const int32_t *edge_first; /* [rows + 1] */
    const int32_t *edge_to;
    const float *edge_weight; /* 0 to 1: the share of epochs in which the edge pulls */
    int anchors;              /* edges and negative samples lead to points 0..anchors−1 */
    float pull;               /* 2 if the other end moves too, as it would along the reverse edge */
    int epoch;
    float lr;
    uint64_t key;
    const float *before; /* [all points][NS_UMAP_STRIDE] */
    float *after;        /* likewise; only these rows are written */
    int64_t skipped; /* points left out after the anchors; they still count for the random draws */
} ns_umap_epoch_args;

#define NS_UMAP_FORCES (1 + NS_UMAP_NEGATIVES)

/* Pulls that are worked out together, and their forces up to a whole vector. That hides a CPU's
 * latency. A GPU takes one, whose arrays fit its registers. The result is the same. */
#ifdef __cplusplus
#define NS_UMAP_BATCH 1
#define NS_UMAP_PADDED(forces) NS_UMAP_FORCES
#else
#define NS_UMAP_BATCH 16
#define NS_UMAP_PADDED(forces) (((forces) + 7) & ~7)
#endif

/* Adds to `at` the pulls of these points on one at `from`, each followed by its pushes. Those take
 * the key's draws from `drawn` on. */
NS_PORTABLE void ns_umap_move(const ns_umap_epoch_args *a, const int32_t *pulling, int pulls,
                              uint64_t key, uint32_t drawn, const float *from, float *at)
{
    enum { MOST = NS_UMAP_BATCH * NS_UMAP_FORCES };
    int32_t others[MOST];
    float gaps[MOST][NS_UMAP_STRIDE], forces[MOST], powers[MOST];
    if (NS_UMAP_BATCH == 1 && pulls != 1)
        return;
    int count = pulls * NS_UMAP_FORCES, padded = NS_UMAP_PADDED(count);
    for (int i = 0; i < padded; i++) {
        uint32_t bits = ns_random_bits(key, drawn + (uint32_t)(i - i / NS_UMAP_FORCES - 1));
        others[i] = (int32_t)((uint64_t)bits * (uint32_t)a->anchors >> 32);
    }
    for (int64_t pull = 0; pull < pulls; pull++)
        others[pull * NS_UMAP_FORCES] = pulling[pull];
    for (int i = 0; i < padded; i++) {
        const float *there = a->before + (int64_t)others[i] * NS_UMAP_STRIDE;
        NS_KEEP_LOOP for (int dim = 0; dim < NS_UMAP_STRIDE; dim++) gaps[i][dim] =
            from[dim] - there[dim];
    }
    for (int i = 0; i < padded; i++) {
        const float *g = gaps[i];
        forces[i] = ((g[0] * g[0] + g[4] * g[4]) + (g[1] * g[1] + g[5] * g[5])) +
                    ((g[2] * g[2] + g[6] * g[6]) + (g[3] * g[3] + g[7] * g[7])) + 1e-12f;
    }
    for (int i = 0; i < padded; i++)
        powers[i] = NS_UMAP_B * ns_fast_log(forces[i]);
    for (int i = 0; i < padded; i++) {
        float square = forces[i], power = NS_UMAP_A * ns_fast_exp(powers[i]);
        int is_pull = i % NS_UMAP_FORCES == 0;
        float top = is_pull ? -power : 1.0f, bottom = is_pull ? square : 0.001f + square;
        forces[i] = 2.0f * NS_UMAP_B * top / (bottom * (1.0f + power));
    }
    for (int first = 0; first < count; first += NS_UMAP_FORCES) {
        for (int i = first; i < first + NS_UMAP_FORCES; i++) {
            float lr = i == first ? a->pull * a->lr : a->lr;
            NS_KEEP_LOOP for (int dim = 0; dim < NS_UMAP_STRIDE; dim++) at[dim] +=
                lr * ns_clamp(forces[i] * gaps[i][dim], -4.0f, 4.0f);
        }
    }
}

NS_KERNEL(umap_epoch)
{
    int64_t point = a->first + row;
    uint64_t key = ns_subkey(a->key, (uint64_t)(point + a->skipped));
    uint32_t drawn = 0;
    float from[NS_UMAP_STRIDE], at[NS_UMAP_STRIDE];
    for (int dim = 0; dim < NS_UMAP_STRIDE; dim++)
        at[dim] = from[dim] = a->before[point * NS_UMAP_STRIDE + dim];
    for (int edge = a->edge_first[row], end = a->edge_first[row + 1]; edge < end;) {
        int32_t pulling[NS_UMAP_BATCH];
        int pulls = 0;
        for (; edge < end && pulls < NS_UMAP_BATCH; edge++) {
            /* An edge pulls whenever its clock wraps around. Both its ends read the same clock. */
            float weight = a->edge_weight[edge];
            uint32_t tick = (uint32_t)((weight < 0.9999999f ? weight : 0.9999999f) * 4294967296.0f);
            uint32_t start = (uint32_t)(point + a->skipped + a->edge_to[edge]) * 0x9e3779b9U;
            pulling[pulls] = a->edge_to[edge];
            pulls += start + tick * (uint32_t)a->epoch < tick;
        }
        ns_umap_move(a, pulling, pulls, key, drawn, from, at);
        drawn += (uint32_t)pulls * NS_UMAP_NEGATIVES;
    }
    for (int dim = 0; dim < NS_UMAP_STRIDE; dim++)
        a->after[point * NS_UMAP_STRIDE + dim] = at[dim];
}

#endif
