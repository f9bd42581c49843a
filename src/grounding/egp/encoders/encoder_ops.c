#include "grounding/egp/encoders/encoder_ops.h"

#include <assert.h>

typedef struct {
    ns_tensor *x, *y;
    float factor;
} saved_scaling;

static void scale_backward(ns_tape *tape, const void *saved)
{
    const saved_scaling *s = saved;
    NS_LAUNCH(tape->backend, scale, ns_rows(s->y), ns_columns(s->y), s->factor, s->y->grad);
    ns_tape_add_grad(tape, s->x, s->y->grad);
}

ns_tensor *ns_scale_gradient(ns_tape *tape, ns_tensor *x, float factor)
{
    saved_scaling s = {x, ns_arena_take(&tape->host_memory, sizeof *x), factor};
    *s.y = (ns_tensor){.shape = x->shape, .data = x->data, .needs_grad = x->needs_grad};
    ns_tape_record(tape, s.y, scale_backward, &s, sizeof s);
    return s.y;
}

ns_tensor *ns_unit_heads(ns_tape *tape, ns_tensor *x, int heads)
{
    ns_shape apart = {2, {ns_rows(x) * heads, ns_columns(x) / heads}};
    return ns_reshape(tape, ns_unit_rows(tape, ns_reshape(tape, x, apart), 1), x->shape);
}

ns_tensor *ns_recolour(ns_tape *tape, const ns_tensor *x)
{
    assert(tape->row_keys && x->shape.rank == 4);
    int channels = (int)x->shape.sizes[3], pixels = ns_columns(x) / channels;
    ns_tensor *y = ns_tape_tensor(tape, x->shape, false);
    NS_LAUNCH(tape->backend, recolour, ns_rows(x) * channels, pixels, x->data, tape->row_keys,
              NS_FOR_AUGMENTATION, channels, pixels, y->data);
    return y;
}
