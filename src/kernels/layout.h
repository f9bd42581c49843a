/* One epoch of UMAP's layout.
 *
 * All forces act at the positions that the last epoch left. Unlike the usual racing updates, that
 * gives the same result on any number of threads and ranks. It also keeps the pulls along an edge
 * equal and opposite; without that, clusters drift apart too slowly. */
#ifndef NS_KERNELS_LAYOUT_H
#define NS_KERNELS_LAYOUT_H

#include "kernels/kernel.h"

#define NS_LAYOUT_STRIDE 8 /* floats a position; unused dimensions stay 0 */
#define NS_LAYOUT_NEGATIVES 5

/* Similarity in the layout is 1 / (1 + a d^(2b)); these fit a minimum distance of 0. */
#define NS_LAYOUT_A 1.9328f
#define NS_LAYOUT_B 0.7905f

/* Grid: points × 1. */
typedef struct {
    int64_t first;             /* the point of row 0 */
    const int32_t *edge_first; /* [rows + 1] */
    const int32_t *edge_to;
    const float *edge_weight; /* at most 1: the share of epochs in which the edge pulls */
    int anchors;              /* edges and negative samples lead to points 0..anchors−1 */
    float pull;               /* 2 if the other end moves too, as it would along the reverse edge */
    int epoch;
    float rate;
    uint64_t key;
    const float *before; /* [all points][NS_LAYOUT_STRIDE] */
    float *after;        /* likewise; only these rows are written */
} ns_layout_epoch_args;

/* Adds to `at` the pull of others[0] and the push of the rest on a point at `from`. */
NS_PORTABLE void ns_layout_move(const ns_layout_epoch_args *a, const int32_t *others,
                                const float *from, float *at)
{
    float gaps[1 + NS_LAYOUT_NEGATIVES][NS_LAYOUT_STRIDE], squares[8] = {0}, forces[8];
    for (int other = 0; other <= NS_LAYOUT_NEGATIVES; other++) {
        const float *there = a->before + (int64_t)others[other] * NS_LAYOUT_STRIDE;
        float *g = gaps[other];
        NS_KEEP_LOOP for (int dim = 0; dim < NS_LAYOUT_STRIDE; dim++) g[dim] =
            from[dim] - there[dim];
        squares[other] = ((g[0] * g[0] + g[4] * g[4]) + (g[1] * g[1] + g[5] * g[5])) +
                         ((g[2] * g[2] + g[6] * g[6]) + (g[3] * g[3] + g[7] * g[7]));
    }
    NS_KEEP_LOOP for (int other = 0; other < 8; other++)
    { /* a whole vector, of which six lanes count */
        float square = squares[other] + 1e-12f;
        float power = NS_LAYOUT_A * ns_fast_exp(NS_LAYOUT_B * ns_fast_log(square));
        float top = other == 0 ? -power : 1.0f, bottom = other == 0 ? square : 0.001f + square;
        forces[other] = 2.0f * NS_LAYOUT_B * top / (bottom * (1.0f + power));
    }
    for (int other = 0; other <= NS_LAYOUT_NEGATIVES; other++) {
        float rate = other == 0 ? a->pull * a->rate : a->rate;
        NS_KEEP_LOOP for (int dim = 0; dim < NS_LAYOUT_STRIDE; dim++) at[dim] +=
            rate * ns_clamp(forces[other] * gaps[other][dim], -4.0f, 4.0f);
    }
}

NS_KERNEL(layout_epoch)
{
    int64_t point = a->first + row;
    uint64_t key = ns_subkey(a->key, (uint64_t)point);
    uint32_t draws = 0;
    const float *from = a->before + point * NS_LAYOUT_STRIDE;
    float at[NS_LAYOUT_STRIDE];
    for (int dim = 0; dim < NS_LAYOUT_STRIDE; dim++)
        at[dim] = from[dim];
    for (int edge = a->edge_first[row]; edge < a->edge_first[row + 1]; edge++) {
        /* An edge pulls whenever its clock wraps around. Both its ends read the same clock. */
        uint32_t tick =
            (uint32_t)(ns_clamp(a->edge_weight[edge], 0.0f, 0.9999999f) * 4294967296.0f);
        uint32_t start = (uint32_t)(point + a->edge_to[edge]) * 0x9e3779b9U;
        if (start + tick * (uint32_t)a->epoch >= tick)
            continue;
        int32_t others[1 + NS_LAYOUT_NEGATIVES] = {a->edge_to[edge]};
        for (int other = 1; other <= NS_LAYOUT_NEGATIVES; other++)
            others[other] = (int32_t)((uint64_t)ns_random_bits(key, draws++) * a->anchors >> 32);
        ns_layout_move(a, others, from, at);
    }
    for (int dim = 0; dim < NS_LAYOUT_STRIDE; dim++)
        a->after[point * NS_LAYOUT_STRIDE + dim] = at[dim];
}

#endif
