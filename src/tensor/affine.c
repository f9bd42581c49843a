/* Ops with weights: products, biases, convolution and transposed convolution. */
#include <assert.h>

#include "tensor/cast.h"
#include "tensor/ops.h"
#include "tensor/trace.h"

typedef struct {
    ns_tensor *x, *w, *bias, *y;
    ns_conv_shape shape;
    ns_epilogue epilogue;
} saved_affine;

static ns_tensor *record(ns_tape *tape, void (*backward)(ns_tape *, const void *), saved_affine s)
{
    ns_tape_record(tape, s.y, backward, &s, sizeof s);
    ns_tape_touch(tape, s.w);
    if (s.bias)
        ns_tape_touch(tape, s.bias);
    return s.y;
}

static void add_bias_grad(ns_tape *tape, const saved_affine *s)
{
    if (tape->mode == NS_TAPE_INPUT_GRAD || !s->bias || !s->bias->needs_grad)
        return;
    int channels = (int)ns_shape_count(s->bias->shape);
    ns_sum_grad_rows(tape, s->y, channels, s->bias->grad);
}

/* Nothing here overwrites the result's gradient after the ReLU, so the residual can take it. */
static void linear_backward(ns_tape *tape, const void *saved)
{
    const saved_affine *s = saved;
    ns_backend *backend = tape->backend;
    ns_float_type type = s->x->type;
    int rows = (int)ns_rows(s->x), in = ns_columns(s->x), out = ns_columns(s->y);
    void *dy = ns_grad(s->y);
    if (s->epilogue.relu)
        NS_LAUNCH(backend, relu_grad, rows, out, ns_data(s->y), 1, dy, type);
    add_bias_grad(tape, s);
    if (tape->mode != NS_TAPE_INPUT_GRAD)
        backend->gemm(backend,
                      &(ns_gemm_args){out, in, rows, .transpose_a = true, .accumulate = true,
                                      .a = dy, .b = ns_data(s->x), .c = s->w->grad, .type = type});
    ns_tape_multiply_into_grad(
        tape, s->x,
        (ns_gemm_args){rows, in, out, .a = dy, .b = ns_weights_as(tape, s->w, type), .type = type});
    if (s->epilogue.residual && s->epilogue.residual->needs_grad)
        ns_tape_add_grad(tape, s->epilogue.residual, dy);
}

ns_tensor *ns_linear_with(ns_tape *tape, ns_tensor *x, ns_tensor *w, ns_tensor *bias,
                          ns_epilogue epilogue)
{
    int rows = (int)ns_rows(x), in = ns_columns(x), out = (int)ns_rows(w);
    ns_tensor *y = ns_tape_typed(tape, x->type, (ns_shape){2, {rows, out}}, true),
              *residual = epilogue.residual;
    assert(ns_columns(w) == in &&
           (!residual || (residual->type == y->type && ns_bytes(residual) == ns_bytes(y))));
    ns_gemm_args product = {rows,
                            out,
                            in,
                            .transpose_b = true,
                            .a = ns_data(x),
                            .b = ns_weights_as(tape, w, x->type),
                            .c = ns_data(y),
                            .type = x->type,
                            .c_type = x->type,
                            .residual = residual ? ns_data(residual) : NULL,
                            .relu = epilogue.relu};
    product.bias = ns_weights_as(tape, bias, x->type);
    tape->backend->gemm(tape->backend, &product);
    NS_TRACE(tape, y, "linear", NS_INPUTS(x, w, bias, residual),
             .options = {{"relu", epilogue.relu}});
    return record(tape, linear_backward, (saved_affine){x, w, bias, y, .epilogue = epilogue});
}

typedef struct {
    ns_tensor *a, *b, *y;
    bool transpose_b;
} saved_matmul;

static void matmul_backward(ns_tape *tape, const void *saved)
{
    const saved_matmul *s = saved;
    int m = (int)ns_rows(s->y), n = ns_columns(s->y), k = ns_columns(s->a);
    const float *a = s->a->data, *dy = s->y->grad;
    ns_tape_multiply_into_grad(tape, s->a,
                               (ns_gemm_args){m, k, n, .transpose_b = !s->transpose_b, .a = dy,
                                              .b = s->b->data, .precise = true});
    ns_tape_multiply_into_grad(
        tape, s->b,
        s->transpose_b
            ? (ns_gemm_args){n, k, m, .transpose_a = true, .a = dy, .b = a, .precise = true}
            : (ns_gemm_args){k, n, m, .transpose_a = true, .a = a, .b = dy, .precise = true});
}

ns_tensor *ns_matmul(ns_tape *tape, ns_tensor *a, ns_tensor *b, bool transpose_b)
{
    int m = (int)ns_rows(a), k = ns_columns(a), n = transpose_b ? (int)ns_rows(b) : ns_columns(b);
    assert(ns_shape_count(b->shape) == (int64_t)k * n);
    saved_matmul s = {a, b,
                      ns_tape_tensor(tape, (ns_shape){2, {m, n}}, a->needs_grad || b->needs_grad),
                      transpose_b};
    tape->backend->gemm(tape->backend,
                        &(ns_gemm_args){m, n, k, .transpose_b = transpose_b, .a = a->data,
                                        .b = b->data, .c = s.y->data, .precise = true});
    ns_tape_record(tape, s.y, matmul_backward, &s, sizeof s);
    if (a->is_parameter)
        ns_tape_touch(tape, a);
    if (b->is_parameter)
        ns_tape_touch(tape, b);
    return s.y;
}

static void add_bias_backward(ns_tape *tape, const void *saved)
{
    add_bias_grad(tape, saved);
}

ns_tensor *ns_add_bias(ns_tape *tape, ns_tensor *x, ns_tensor *bias)
{
    int length = (int)ns_shape_count(bias->shape);
    NS_LAUNCH(tape->backend, add_row, ns_shape_count(x->shape) / length, length, bias->data,
              ns_data(x), x->type);
    NS_TRACE(tape, x, "add_bias", NS_INPUTS(x, bias));
    if (bias->needs_grad) {
        ns_tape_record(tape, x, add_bias_backward, &(saved_affine){.bias = bias, .y = x},
                       sizeof(saved_affine));
        ns_tape_touch(tape, bias);
    }
    return x;
}

/* The two convolutions are each other's adjoint, so each one's backward pass is the other. */
static void conv_backward_as(ns_tape *tape, const saved_affine *s, bool transposed)
{
    ns_backend *backend = tape->backend;
    ns_float_type type = s->x->type;
    void *x = ns_data(s->x), *dy = ns_grad(s->y);
    add_bias_grad(tape, s);
    if (tape->mode != NS_TAPE_INPUT_GRAD)
        backend->conv_filter_grad(backend,
                                  &(ns_conv_args){s->shape, transposed ? dy : x, s->w->grad,
                                                  transposed ? x : dy, NULL, type});
    if (!s->x->needs_grad)
        return;
    void *dx = ns_tape_take(tape, ns_bytes(s->x)), *w = ns_weights_as(tape, s->w, type);
    if (transposed)
        backend->conv(backend, &(ns_conv_args){s->shape, dy, w, dx, NULL, type});
    else
        backend->conv_adjoint(backend, &(ns_conv_args){s->shape, dx, w, dy, NULL, type});
    ns_tape_add_grad(tape, s->x, dx);
}

static void conv_backward(ns_tape *tape, const void *saved)
{
    conv_backward_as(tape, saved, false);
}

static void conv_transposed_backward(ns_tape *tape, const void *saved)
{
    conv_backward_as(tape, saved, true);
}

static ns_tensor *conv_as(ns_tape *tape, saved_affine s, bool transposed)
{
    ns_backend *backend = tape->backend;
    s.shape.images = (int)ns_rows(s.x);
    ns_shape in = {4, {s.shape.images, s.shape.in_h, s.shape.in_w, s.shape.in_c}};
    ns_shape out = {4, {s.shape.images, s.shape.out_h, s.shape.out_w, s.shape.out_c}};
    assert(ns_shape_count(s.x->shape) == ns_shape_count(transposed ? out : in));
    ns_float_type type = s.x->type;
    s.y = ns_tape_typed(tape, type, transposed ? in : out, true);
    void *x = ns_data(s.x), *w = ns_weights_as(tape, s.w, type), *y = ns_data(s.y);
    const float *bias = s.bias ? s.bias->data : NULL;
    if (transposed)
        backend->conv_adjoint(backend, &(ns_conv_args){s.shape, y, w, x, bias, type});
    else
        backend->conv(backend, &(ns_conv_args){s.shape, x, w, y, bias, type});
    return record(tape, transposed ? conv_transposed_backward : conv_backward, s);
}

ns_tensor *ns_conv(ns_tape *tape, ns_conv_shape shape, ns_tensor *x, ns_tensor *w, ns_tensor *bias)
{
    ns_tensor *y = conv_as(tape, (saved_affine){x, w, bias, .shape = shape}, false);
    NS_TRACE(tape, y, "conv", NS_INPUTS(x, w, bias),
             .options = {{"stride", shape.stride}, {"pad", shape.pad}});
    return y;
}

ns_tensor *ns_conv_transposed(ns_tape *tape, ns_conv_shape shape, ns_tensor *x, ns_tensor *w,
                              ns_tensor *bias)
{
    return conv_as(tape, (saved_affine){x, w, bias, .shape = shape}, true);
}
