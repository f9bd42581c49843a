#include "tensor/cast.h"

typedef struct {
    ns_tensor *x, *y;
} saved_cast;

/* `to` has the type of `like`, and `from` the other. */
static void convert(ns_tape *tape, const ns_tensor *like, const void *from, void *to,
                    bool accumulate)
{
    ns_backend *backend = tape->backend;
    (like->type == NS_FLOAT32 ? backend->widen : backend->narrow)(
        backend, &(ns_narrow_args){from, to, accumulate, NS_BFLOAT16}, ns_rows(like),
        ns_columns(like));
}

static void convert_into_grad(ns_tape *tape, ns_tensor *x, const void *grad)
{
    bool accumulate = ns_grad(x) != NULL;
    if (!accumulate)
        ns_set_grad(x, ns_tape_take(tape, ns_bytes(x)));
    convert(tape, x, grad, ns_grad(x), accumulate);
}

void ns_add_float_grad(ns_tape *tape, ns_tensor *x, float *grad)
{
    if (x->type == NS_FLOAT32)
        ns_tape_add_grad(tape, x, grad);
    else
        convert_into_grad(tape, x, grad);
}

static void cast_backward(ns_tape *tape, const void *saved)
{
    const saved_cast *s = saved;
    convert_into_grad(tape, s->x, ns_grad(s->y));
}

ns_tensor *ns_cast(ns_tape *tape, ns_tensor *x, ns_float_type type)
{
    if (x->type == type)
        return x;
    saved_cast s = {x, ns_tape_typed(tape, type, x->shape, x->needs_grad)};
    convert(tape, s.y, ns_data(x), ns_data(s.y), false);
    s.y->node = x->node; /* a trace is in float32 throughout */
    ns_tape_record(tape, s.y, cast_backward, &s, sizeof s);
    return s.y;
}

void *ns_weights_as(ns_tape *tape, const ns_tensor *parameter, ns_float_type type)
{
    if (!parameter || type == NS_FLOAT32)
        return parameter ? parameter->data : NULL;
    ns_weight_copy *copy = parameter->copy;
    if (!copy)
        return ns_data(ns_cast(tape, ns_tape_detach(tape, parameter), type));
    if (!copy->current)
        NS_LAUNCH(tape->backend, narrow, copy->count / NS_PARAM_ROW, NS_PARAM_ROW, copy->values,
                  copy->narrow, .type = type);
    copy->current = true;
    return copy->narrow + (parameter->data - copy->values);
}

void ns_set_weights(ns_backend *backend, const ns_tensor *parameter, int64_t first,
                    const float *values, int64_t count)
{
    backend->upload(backend, parameter->data + first, values, (size_t)count * sizeof *values);
    if (parameter->copy)
        parameter->copy->current = false;
}
