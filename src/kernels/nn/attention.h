/* Attention's softmax, and what is added before it. Scores are [groups][heads][queries][keys]. */
#ifndef NS_KERNELS_NN_ATTENTION_H
#define NS_KERNELS_NN_ATTENTION_H

#include "kernels/team.h"

#define NS_OTHER_REGION (-100.0f)
#define NS_BLOCKED (-1e30f)

/* Grid: (groups · heads) × queries, in place. Any of the three additions may be NULL. */
typedef struct {
    int heads, queries, keys;
    const float *bias;      /* [heads][queries][keys] */
    const float *mask;      /* [groups][queries][keys] */
    const int32_t *regions; /* [windows][keys], for group % windows; a query is also a key */
    int windows;
    float *scores;
} ns_attention_weights_args;

NS_TEAM_KERNEL(attention_weights)
{
    int keys = a->keys;
    int64_t group = (int)row / a->heads, head = (int)row % a->heads;
    float *scores = a->scores + i * keys, top = -INFINITY, sum = 0.0f;
    if (a->bias) {
        NS_EACH(key, keys)
            scores[key] += a->bias[(head * a->queries + column) * keys + key];
    }
    if (a->mask) {
        NS_EACH(key, keys)
            scores[key] += a->mask[(group * a->queries + column) * keys + key];
    }
    if (a->regions) {
        const int32_t *regions = a->regions + group % a->windows * keys, own = regions[column];
        NS_EACH(key, keys)
            scores[key] += regions[key] == own ? 0.0f : NS_OTHER_REGION;
    }
    NS_EACH_MAXING(key, keys, top)
        top = scores[key] > top ? scores[key] : top;
    top = ns_team_max(top);
    NS_EACH_SUMMING(key, keys, sum) {
        /* An exact 0 keeps later products clear of subnormal numbers. */
        scores[key] = scores[key] - top < -60.0f ? 0.0f : ns_fast_exp(scores[key] - top);
        sum += scores[key];
    }
    float scale = 1.0f / ns_team_sum(sum);
    NS_EACH(key, keys)
        scores[key] *= scale;
}

/* Grid: rows × 1, in place: ds = p (dp − Σ p dp) */
typedef struct {
    int keys;
    const float *weights;
    float *grad;
} ns_attention_weights_grad_args;

NS_TEAM_KERNEL(attention_weights_grad)
{
    const float *weights = a->weights + i * a->keys;
    float *grad = a->grad + i * a->keys, along = 0.0f;
    NS_EACH_SUMMING(key, a->keys, along)
        along += weights[key] * grad[key];
    along = ns_team_sum(along);
    NS_EACH(key, a->keys)
        grad[key] = weights[key] * (grad[key] - along);
}

/* Grid: queries × 1, in place. Mask logits become NS_BLOCKED where negative, unless all are. */
typedef struct {
    int keys;
    float *logits;
} ns_block_attention_args;

NS_TEAM_KERNEL(block_attention)
{
    float *logits = a->logits + i * a->keys, top = -INFINITY;
    NS_EACH_MAXING(key, a->keys, top)
        top = logits[key] > top ? logits[key] : top;
    float blocked = ns_team_max(top) < 0.0f ? 0.0f : NS_BLOCKED;
    NS_EACH(key, a->keys)
        logits[key] = logits[key] < 0.0f ? blocked : 0.0f;
}

/* In a square window, bias[head][query][key] = table[query − key][head]. The table has a row for
 * each of the (2 reach + 1)² offsets, where reach ≥ side − 1. */
typedef struct {
    int side, reach, heads;
    float *table, *bias; /* or their gradients */
} ns_offset_bias_args;

typedef ns_offset_bias_args ns_offset_bias_grad_args;

/* Grid: (heads · side³) × side, the columns of one line of keys. */
NS_KERNEL(offset_bias)
{
    int side = a->side, key_y = (int)row % side, query_x = (int)row / side % side;
    int query_y = (int)row / side / side % side, head = (int)row / side / side / side;
    int offset = (query_y - key_y + a->reach) * (2 * a->reach + 1) + query_x - column + a->reach;
    a->bias[i] = a->table[offset * a->heads + head];
}

/* Grid: offsets × heads. */
NS_KERNEL(offset_bias_grad)
{
    int side = a->side, area = side * side;
    int down = (int)row / (2 * a->reach + 1) - a->reach,
        across = (int)row % (2 * a->reach + 1) - a->reach;
    float sum = 0.0f;
    for (int y = down > 0 ? down : 0; y < side && y - down < side; y++) {
        for (int x = across > 0 ? across : 0; x < side && x - across < side; x++)
            sum += a->bias[(column * area + y * side + x) * area + (y - down) * side + x - across];
    }
    a->table[i] += sum;
}

#endif
