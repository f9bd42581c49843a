/* The first half of a post-norm transformer layer: LayerNorm(x + Attention). */
#ifndef NS_VISION_ATTENTION_LAYER_H
#define NS_VISION_ATTENTION_LAYER_H

#include "nn/layers.h"
#include "tensor/attention.h"

typedef struct {
    ns_dense query, key, value, output, norm;
} ns_attention_layer;

/* A bias on the keys would add the same to all of a query's scores, so there is none. */
static inline ns_attention_layer ns_declare_attention(const ns_scope *layer, const char *name,
                                                      int width)
{
    ns_scope scope = ns_within(layer, "%s", name);
    ns_attention_layer l = {.query =
                                ns_declare_linear(&scope, "q_proj", width, width, NS_PLAIN_LAYER)};
    l.key = ns_declare_linear(&scope, "k_proj", width, width, NS_NO_BIAS);
    l.value = ns_declare_linear(&scope, "v_proj", width, width, NS_PLAIN_LAYER);
    l.output = ns_declare_linear(&scope, "out_proj", width, width, NS_PLAIN_LAYER);
    char norm[64];
    snprintf(norm, sizeof norm, "%s_layer_norm", name);
    l.norm = ns_declare_norm(layer, norm, width);
    return l;
}

/* x + positions asks. Without keys and values, the rows of x attend to each other. */
static inline ns_tensor *ns_attend(ns_tape *tape, const ns_attention_layer *l, ns_tensor *x,
                                   ns_tensor *positions, ns_tensor *keys, ns_tensor *values,
                                   ns_attention_plan plan)
{
    ns_tensor *placed = ns_add_repeated(tape, x, positions);
    ns_tensor *q = ns_apply(tape, l->query, placed),
              *k = ns_apply(tape, l->key, keys ? keys : placed);
    ns_tensor *v = ns_apply(tape, l->value, values ? values : x);
    ns_tensor *y = ns_attention(tape, q, k, v, plan);
    return ns_normalise(tape, l->norm, ns_apply_onto(tape, l->output, y, x));
}

#endif
