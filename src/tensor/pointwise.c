/* Ops without weights: activations, dropout, the softmax, unit rows and the squared error. */
#include <assert.h>

#include "tensor/ops.h"
#include "tensor/trace.h"

typedef struct {
    ns_tensor *x, *y;
    ns_activation activation;
    ns_dropout_mask mask;
    float length;
} saved_pointwise;

static bool drops(const ns_tape *tape, float rate)
{
    return rate > 0 && tape->mode != NS_TAPE_INFER && tape->mode != NS_TAPE_INPUT_GRAD;
}

static ns_dropout_mask next_mask(ns_tape *tape, float rate)
{
    assert(tape->row_keys && rate < 1);
    return (ns_dropout_mask){.keys = tape->row_keys,
                             .layer_key = ns_subkey(NS_FOR_DROPOUT, tape->dropout_calls++),
                             .threshold = (uint32_t)((double)rate * 4294967296.0),
                             .scale = 1.0f / (1.0f - rate)};
}

static void dropout_backward(ns_tape *tape, const void *saved)
{
    const saved_pointwise *s = saved;
    void *grad = ns_grad(s->y);
    NS_LAUNCH(tape->backend, dropout, ns_rows(s->x), ns_columns(s->x), grad, s->mask, grad,
              s->x->type);
    ns_tape_add_grad(tape, s->x, grad);
}

ns_tensor *ns_dropout(ns_tape *tape, ns_tensor *x, float rate)
{
    if (!drops(tape, rate))
        return x;
    saved_pointwise s = {
        .x = x, .y = ns_tape_like(tape, x, x->shape), .mask = next_mask(tape, rate)};
    NS_LAUNCH(tape->backend, dropout, ns_rows(x), ns_columns(x), ns_data(x), s.mask, ns_data(s.y),
              x->type);
    ns_tape_record(tape, s.y, dropout_backward, &s, sizeof s);
    return s.y;
}

static void activate_backward(ns_tape *tape, const void *saved)
{
    const saved_pointwise *s = saved;
    ns_backend *backend = tape->backend;
    ns_activation_grad_args args = {ns_data(s->y), s->mask.scale, ns_grad(s->y), s->y->type};
    (s->activation == NS_RELU ? backend->relu_grad
     : s->activation == NS_TANH
         ? backend->tanh_grad
         : backend->sigmoid_grad)(backend, &args, ns_rows(s->y), ns_columns(s->y));
}

ns_tensor *ns_activate(ns_tape *tape, ns_tensor *x, ns_activation activation, float dropout)
{
    if (activation == NS_IDENTITY)
        return ns_dropout(tape, x, dropout);
    ns_backend *backend = tape->backend;
    bool fused = activation == NS_RELU && drops(tape, dropout);
    saved_pointwise s = {.y = x,
                         .activation = activation,
                         .mask = fused ? next_mask(tape, dropout) : (ns_dropout_mask){.scale = 1}};
    ns_activation_args args = {ns_data(x), s.mask, x->type};
    (fused                   ? backend->relu_dropout
     : activation == NS_RELU ? backend->relu
     : activation == NS_TANH ? backend->tanh
                             : backend->sigmoid)(backend, &args, ns_rows(x), ns_columns(x));
    NS_TRACE(tape, x,
             activation == NS_RELU   ? "relu"
             : activation == NS_TANH ? "tanh"
                                     : "sigmoid",
             NS_INPUTS(x));
    ns_tape_record(tape, x, activate_backward, &s, sizeof s);
    return fused ? x : ns_dropout(tape, x, dropout);
}

static void log_softmax_backward(ns_tape *tape, const void *saved)
{
    const saved_pointwise *s = saved;
    NS_LAUNCH(tape->backend, log_softmax_grad, ns_rows(s->y), 1, s->y->data, ns_columns(s->y),
              s->y->grad);
    ns_tape_add_grad(tape, s->x, s->y->grad);
}

ns_tensor *ns_log_softmax(ns_tape *tape, ns_tensor *x)
{
    saved_pointwise s = {.x = x, .y = ns_tape_tensor(tape, x->shape, x->needs_grad)};
    NS_LAUNCH(tape->backend, log_softmax, ns_rows(x), 1, x->data, ns_columns(x), s.y->data);
    NS_TRACE(tape, s.y, "log_softmax", NS_INPUTS(x));
    ns_tape_record(tape, s.y, log_softmax_backward, &s, sizeof s);
    return s.y;
}

static void add_backward(ns_tape *tape, const void *saved)
{
    const saved_pointwise *s = saved;
    void *grad = ns_grad(s->x);
    if (!ns_grad(s->y)) {
        grad = ns_tape_take(tape, ns_bytes(s->x));
        tape->backend->copy(tape->backend, grad, ns_grad(s->x), ns_bytes(s->x));
    }
    ns_tape_add_grad(tape, s->y, grad);
}

ns_tensor *ns_add(ns_tape *tape, ns_tensor *x, ns_tensor *y)
{
    assert(x->type == y->type);
    NS_LAUNCH(tape->backend, add, ns_rows(x), ns_columns(x), ns_data(y), ns_data(x), x->type);
    NS_TRACE(tape, x, "add", NS_INPUTS(x, y));
    if (y->needs_grad)
        ns_tape_record(tape, x, add_backward, &(saved_pointwise){.x = x, .y = y},
                       sizeof(saved_pointwise));
    return x;
}

static void unit_rows_backward(ns_tape *tape, const void *saved)
{
    const saved_pointwise *s = saved;
    NS_LAUNCH(tape->backend, unit_rows_grad, ns_rows(s->x), 1, s->x->data, ns_columns(s->x),
              s->length, s->y->grad);
    ns_tape_add_grad(tape, s->x, s->y->grad);
}

ns_tensor *ns_unit_rows(ns_tape *tape, ns_tensor *x, float length)
{
    saved_pointwise s = {
        .x = x, .y = ns_tape_tensor(tape, x->shape, x->needs_grad), .length = length};
    NS_LAUNCH(tape->backend, unit_rows, ns_rows(x), 1, x->data, ns_columns(x), length, s.y->data);
    ns_tape_record(tape, s.y, unit_rows_backward, &s, sizeof s);
    return s.y;
}

void ns_weighted_error(ns_tape *tape, ns_tensor *x, const ns_tensor *target, const int32_t *owners,
                       float weight, bool absolute)
{
    int64_t count = ns_shape_count(x->shape);
    assert(count == ns_shape_count(target->shape));
    float *loss = NS_TAPE_TAKE(tape, float, count), *grad = NS_TAPE_TAKE(tape, float, count);
    NS_LAUNCH(tape->backend, squared_error, ns_rows(x), ns_columns(x), .step = tape->step,
              .examples = owners, .x = x->data, .target = target->data, .value_scale = weight,
              .absolute = absolute, .loss = loss, .grad = grad);
    ns_tape_add_loss(tape, NS_METER_MAIN, loss, count, x, grad);
}

void ns_squared_error(ns_tape *tape, ns_tensor *x, const ns_tensor *target, const int32_t *examples)
{
    ns_weighted_error(tape, x, target, examples, 1.0f / (float)ns_columns(x), false);
}

void ns_marked_loss(ns_tape *tape, ns_tensor *x, const int32_t *examples, const int32_t *marks,
                    float scale)
{
    int64_t count = ns_shape_count(x->shape);
    float *loss = NS_TAPE_TAKE(tape, float, count), *grad = NS_TAPE_TAKE(tape, float, count);
    NS_LAUNCH(tape->backend, marked_loss, ns_rows(x), ns_columns(x), x->data, ns_columns(x),
              examples, marks, scale, loss, grad);
    ns_tape_add_loss(tape, NS_METER_MAIN, loss, count, x, grad);
}

typedef struct {
    ns_tensor *x, *y;
    const float *scale;
} saved_columns;

static void standardise_columns_backward(ns_tape *tape, const void *saved)
{
    const saved_columns *s = saved;
    NS_LAUNCH(tape->backend, standardise_columns, ns_rows(s->x), ns_columns(s->x), ns_grad(s->y),
              NULL, s->scale, ns_grad(s->y), s->x->type);
    ns_tape_add_grad(tape, s->x, ns_grad(s->y));
}

ns_tensor *ns_standardise_columns(ns_tape *tape, ns_tensor *x, const ns_tensor *mean,
                                  const ns_tensor *scale)
{
    saved_columns s = {x, ns_tape_like(tape, x, x->shape), scale->data};
    NS_LAUNCH(tape->backend, standardise_columns, ns_rows(x), ns_columns(x), ns_data(x),
              mean ? mean->data : NULL, scale->data, ns_data(s.y), x->type);
    NS_TRACE(tape, s.y, "standardise_columns", NS_INPUTS(x, mean, scale));
    ns_tape_record(tape, s.y, standardise_columns_backward, &s, sizeof s);
    return s.y;
}
