/* The second half of a post-norm transformer layer: LayerNorm(x + MLP(x)). */
#ifndef NS_VISION_FEED_FORWARD_H
#define NS_VISION_FEED_FORWARD_H

#include "nn/layers.h"

typedef struct {
    ns_dense fc1, fc2, norm;
} ns_feed_forward;

static inline ns_feed_forward ns_declare_feed_forward(const ns_scope *scope, int width, int inner)
{
    ns_feed_forward f = {.fc1 = ns_declare_linear(scope, "fc1", inner, width, NS_PLAIN_LAYER)};
    f.fc2 = ns_declare_linear(scope, "fc2", width, inner, NS_PLAIN_LAYER);
    f.norm = ns_declare_norm(scope, "final_layer_norm", width);
    return f;
}

/* The body of a block. */
static inline ns_tensor *ns_run_feed_forward(ns_tape *tape, ns_tensor *const *inputs,
                                             const void *self)
{
    const ns_feed_forward *f = self;
    ns_tensor *x = ns_apply_relu(tape, f->fc1, inputs[0]);
    return ns_normalise(tape, f->norm, ns_apply_onto(tape, f->fc2, x, inputs[0]));
}

#endif
