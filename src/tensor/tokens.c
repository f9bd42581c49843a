#include "tensor/tokens.h"

#include <assert.h>

#include "tensor/trace.h"

typedef struct {
    ns_tensor *x, *y, *gain, *bias;
    float *factors;
    int group; /* channels */
} saved_norm;

static ns_tensor *record_norm(ns_tape *tape, void (*backward)(ns_tape *, const void *),
                              saved_norm s)
{
    ns_tape_record(tape, s.y, backward, &s, sizeof s);
    ns_tape_touch(tape, s.gain);
    ns_tape_touch(tape, s.bias);
    return s.y;
}

static void layer_norm_backward(ns_tape *tape, const void *saved)
{
    const saved_norm *s = saved;
    ns_backend *backend = tape->backend;
    int64_t rows = ns_rows(s->x);
    int size = ns_columns(s->x);
    ns_tensor terms = {s->x->shape, .type = s->x->type};
    ns_set_grad(&terms, ns_tape_take(tape, ns_bytes(&terms)));
    ns_sum_grad_rows(tape, s->y, size, s->bias->grad);
    NS_LAUNCH(backend, layer_norm_grad, rows, 1, size, ns_data(s->x), s->gain->data, NULL,
              s->factors, ns_grad(s->y), .gain_terms = ns_grad(&terms), .type = s->x->type);
    ns_sum_grad_rows(tape, &terms, size, s->gain->grad);
    ns_tape_add_grad(tape, s->x, ns_grad(s->y));
}

ns_tensor *ns_layer_norm_with(ns_tape *tape, ns_tensor *x, ns_tensor *gain, ns_tensor *bias,
                              float epsilon)
{
    saved_norm s = {x, ns_tape_typed(tape, x->type, x->shape, true), .gain = gain, .bias = bias};
    s.factors = NS_TAPE_TAKE(tape, float, 2 * ns_rows(x));
    NS_LAUNCH(tape->backend, layer_norm, ns_rows(x), 1, ns_columns(x), ns_data(x), gain->data,
              bias->data, s.factors, ns_data(s.y), NULL, epsilon, x->type);
    NS_TRACE(tape, s.y, "layer_norm", NS_INPUTS(x, gain, bias), .options = {{"epsilon", epsilon}});
    return record_norm(tape, layer_norm_backward, s);
}

static ns_norm_batch image_of(const ns_tensor *x)
{
    assert(x->shape.rank == 4);
    const int64_t *sizes = x->shape.sizes;
    return (ns_norm_batch){NULL, (int)sizes[1], (int)sizes[2], (int)sizes[3]};
}

/* [images][Σ u, Σ u x, Σ 1][channels] */
static const float *image_sums(ns_tape *tape, const ns_tensor *x, const void *u)
{
    ns_backend *backend = tape->backend;
    ns_norm_batch image = image_of(x);
    int64_t width = (int64_t)3 * image.channels, lines = ns_rows(x) * image.height;
    float *by_line = NS_TAPE_TAKE(tape, float, lines *width);
    float *sums =
        ns_device_filled(&tape->device_memory, 0, (size_t)(ns_rows(x) * width) * sizeof *sums);
    NS_LAUNCH(backend, channel_sums, lines, image.channels, image, u, ns_data(x), by_line, x->type);
    backend->column_sums(backend, &(ns_column_sums_args){by_line, image.height, (int)width, sums,
                                                         NS_FLOAT32, (int)ns_rows(x), width});
    return sums;
}

static void group_norm_backward(ns_tape *tape, const void *saved)
{
    const saved_norm *s = saved;
    ns_norm_batch image = image_of(s->x);
    int images = (int)ns_rows(s->x), channels = image.channels, pixels = image.height * image.width;
    const float *sums = image_sums(tape, s->x, ns_grad(s->y));
    float *slopes = NS_TAPE_TAKE(tape, float, ns_rows(s->x) * 2 * channels);
    NS_LAUNCH(tape->backend, norm_grad_factors, 1, channels, images, channels, s->group, sums,
              s->factors, 1, s->gain->grad, s->bias->grad, slopes);
    NS_LAUNCH(tape->backend, norm_grad, ns_rows(s->x) * pixels, channels, image, pixels,
              ns_data(s->x), s->factors, slopes, ns_grad(s->y), s->x->type);
    ns_tape_add_grad(tape, s->x, ns_grad(s->y));
}

ns_tensor *ns_group_norm(ns_tape *tape, ns_tensor *x, int groups, ns_tensor *gain, ns_tensor *bias)
{
    int channels = image_of(x).channels, pixels = ns_columns(x) / channels;
    saved_norm s = {x, ns_tape_typed(tape, x->type, x->shape, true), gain, bias,
                    .group = channels / groups};
    s.factors = NS_TAPE_TAKE(tape, float, ns_rows(x) * 4 * channels);
    const float *sums = image_sums(tape, x, ns_data(x));
    NS_LAUNCH(tape->backend, norm_factors, ns_rows(x), channels, channels, s.group, sums,
              .gain = gain->data, .bias = bias->data, .factors = s.factors);
    NS_LAUNCH(tape->backend, scale_channels, ns_rows(x) * pixels, channels, channels, pixels,
              ns_data(x), s.factors, ns_data(s.y), x->type);
    return record_norm(tape, group_norm_backward, s);
}

typedef struct {
    ns_tensor *x, *y, *repeated;
    const float *factors;
    int run;
} saved_tokens;

static void gelu_backward(ns_tape *tape, const void *saved)
{
    const saved_tokens *s = saved;
    NS_LAUNCH(tape->backend, gelu_grad, ns_rows(s->x), ns_columns(s->x), ns_data(s->x),
              ns_grad(s->y), s->x->type);
    ns_tape_add_grad(tape, s->x, ns_grad(s->y));
}

ns_tensor *ns_gelu(ns_tape *tape, ns_tensor *x)
{
    saved_tokens s = {x, .y = ns_tape_like(tape, x, x->shape)};
    NS_LAUNCH(tape->backend, gelu, ns_rows(x), ns_columns(x), ns_data(x), ns_data(s.y), x->type);
    NS_TRACE(tape, s.y, "gelu", NS_INPUTS(x));
    ns_tape_record(tape, s.y, gelu_backward, &s, sizeof s);
    return s.y;
}

static void add_repeated_backward(ns_tape *tape, const void *saved)
{
    const saved_tokens *s = saved;
    ns_tensor *y = s->repeated;
    int size = (int)ns_shape_count(y->shape);
    if (y->needs_grad && !y->grad)
        y->grad = ns_device_filled(&tape->device_memory, 0, (size_t)size * sizeof(float));
    if (y->needs_grad)
        ns_sum_grad_rows(tape, s->y, size, y->grad);
    if (s->x->needs_grad)
        ns_tape_add_grad(tape, s->x, ns_grad(s->y));
}

ns_tensor *ns_add_repeated(ns_tape *tape, ns_tensor *x, ns_tensor *y)
{
    assert(ns_columns(x) == ns_columns(y) && ns_rows(x) % ns_rows(y) == 0);
    saved_tokens s = {x, ns_tape_typed(tape, x->type, x->shape, x->needs_grad || y->needs_grad),
                      .repeated = y};
    NS_LAUNCH(tape->backend, add_repeated, ns_rows(x), ns_columns(x), ns_data(x), y->data,
              (int)ns_rows(y), ns_columns(y), ns_data(s.y), x->type);
    NS_TRACE(tape, s.y, "add", NS_INPUTS(x, y));
    ns_tape_record(tape, s.y, add_repeated_backward, &s, sizeof s);
    if (y->is_parameter)
        ns_tape_touch(tape, y);
    return s.y;
}

static void scale_runs_backward(ns_tape *tape, const void *saved)
{
    const saved_tokens *s = saved;
    NS_LAUNCH(tape->backend, scale_rows, ns_rows(s->x), ns_columns(s->x), s->factors, s->run,
              ns_grad(s->x), s->x->type);
}

ns_tensor *ns_scale_runs(ns_tape *tape, ns_tensor *x, const float *factors, int count)
{
    saved_tokens s = {x, .factors = factors, .run = (int)ns_rows(x) / count};
    NS_LAUNCH(tape->backend, scale_rows, ns_rows(x), ns_columns(x), factors, s.run, ns_data(x),
              x->type);
    ns_tape_record(tape, x, scale_runs_backward, &s, sizeof s);
    return x;
}
