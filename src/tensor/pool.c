/* Ops that make fewer pixels, or more, out of an image's. */
#include <assert.h>

#include "tensor/cast.h"
#include "tensor/ops.h"
#include "tensor/trace.h"

typedef struct {
    ns_tensor *x, *y;
    ns_max_pool_args args;
} saved_pool;

static void max_pool_backward(ns_tape *tape, const void *saved)
{
    const saved_pool *s = saved;
    size_t bytes = ns_bytes(s->x);
    ns_max_pool_args args = s->args;
    args.y = ns_grad(s->y);
    args.dx = ns_tape_take(tape, bytes);
    if (args.height % 2 || args.width % 2)
        tape->backend->fill(tape->backend, args.dx, 0, bytes);
    tape->backend->max_pool_grad(tape->backend, &args, ns_shape_count(s->y->shape) / args.channels,
                                 args.channels);
    ns_tape_add_grad(tape, s->x, args.dx);
}

ns_tensor *ns_max_pool(ns_tape *tape, ns_tensor *x)
{
    assert(x->shape.rank == 4);
    const int64_t *sizes = x->shape.sizes;
    ns_shape halved = {4, {sizes[0], sizes[1] / 2, sizes[2] / 2, sizes[3]}};
    saved_pool s = {.x = x, .y = ns_tape_like(tape, x, halved)};
    s.args = (ns_max_pool_args){(int)sizes[1], (int)sizes[2], (int)sizes[3], ns_data(x),
                                ns_data(s.y),  NULL,          x->type};
    tape->backend->max_pool(tape->backend, &s.args, ns_shape_count(halved) / sizes[3],
                            (int)sizes[3]);
    NS_TRACE(tape, s.y, "max_pool", NS_INPUTS(x),
             .options = {{"kernel", 2}, {"stride", 2}, {"pad", 0}});
    ns_tape_record(tape, s.y, max_pool_backward, &s, sizeof s);
    return s.y;
}

static ns_tensor *images_like(ns_tape *tape, const ns_tensor *x, ns_extent size)
{
    return ns_tape_like(tape, x,
                        (ns_shape){4, {ns_rows(x), size.height, size.width, x->shape.sizes[3]}});
}

typedef struct {
    ns_tensor *x, *y;
    void *winners;
    const float *weights;
    const int32_t *counts;
} saved_maps;

static void wide_pool_backward(ns_tape *tape, const void *saved)
{
    const saved_maps *s = saved;
    int channels = (int)s->x->shape.sizes[3];
    void *dx = ns_tape_take(tape, ns_bytes(s->x));
    NS_LAUNCH(tape->backend, wide_pool_grad, ns_shape_count(s->x->shape) / channels, channels,
              ns_extent_of(s->x), ns_extent_of(s->y), channels, dx, ns_grad(s->y), s->winners,
              s->x->type);
    ns_tape_add_grad(tape, s->x, dx);
}

ns_tensor *ns_wide_pool(ns_tape *tape, ns_tensor *x)
{
    ns_extent from = ns_extent_of(x), to = {(from.height + 1) / 2, (from.width + 1) / 2};
    int channels = (int)x->shape.sizes[3];
    saved_maps s = {x, .y = images_like(tape, x, to)};
    s.winners = ns_tape_take(tape, ns_bytes(s.y));
    NS_LAUNCH(tape->backend, wide_pool, ns_shape_count(s.y->shape) / channels, channels, from, to,
              channels, ns_data(x), ns_data(s.y), s.winners, x->type);
    NS_TRACE(tape, s.y, "max_pool", NS_INPUTS(x),
             .options = {{"kernel", 3}, {"stride", 2}, {"pad", 1}});
    ns_tape_record(tape, s.y, wide_pool_backward, &s, sizeof s);
    return s.y;
}

/* means = weights · pixels for each image, or with `back` pixels = weightsᵀ · means. */
static void average(ns_tape *tape, const saved_maps *s, float *pixels, float *means, bool back)
{
    int channels = ns_columns(s->y), area = ns_columns(s->x) / channels;
    ns_matrices many = {pixels, channels, {ns_columns(s->x)}}, one = {means, channels, {channels}};
    tape->backend->gemm_batch(tape->backend,
                              &(ns_gemm_batch_args){back ? area : 1,
                                                    channels,
                                                    back ? 1 : area,
                                                    {(int)ns_rows(s->x), 1},
                                                    1.0f / (float)area,
                                                    .transpose_a = back,
                                                    .a = {(float *)s->weights, .lead = area},
                                                    .b = back ? one : many,
                                                    .c = back ? many : one});
}

static void mean_pool_backward(ns_tape *tape, const void *saved)
{
    const saved_maps *s = saved;
    float *dx = NS_TAPE_TAKE(tape, float, ns_shape_count(s->x->shape));
    average(tape, s, dx, s->y->grad, true);
    ns_tape_add_grad(tape, s->x, dx);
}

static void fill_ones(void *ones, const void *count)
{
    for (int at = 0; at < *(const int *)count; at++)
        ((float *)ones)[at] = 1;
}

ns_tensor *ns_mean_pool(ns_tape *tape, ns_tensor *x)
{
    int area = ns_extent_of(x).height * ns_extent_of(x).width;
    saved_maps s = {
        x, ns_tape_tensor(tape, (ns_shape){2, {ns_rows(x), x->shape.sizes[3]}}, x->needs_grad),
        .weights =
            ns_tape_cached(tape, fill_ones, &area, sizeof area, (size_t)area * sizeof(float))};
    average(tape, &s, x->data, s.y->data, false);
    NS_TRACE(tape, s.y, "mean_pool", NS_INPUTS(x));
    ns_tape_record(tape, s.y, mean_pool_backward, &s, sizeof s);
    return s.y;
}

/* Like `average`, into zeros. */
static void weigh(ns_tape *tape, const saved_maps *s, float *pixels, float *sums, bool back)
{
    ns_backend *backend = tape->backend;
    int channels = ns_columns(s->y), area = ns_columns(s->x) / channels;
    backend->fill(backend, back ? pixels : sums, 0,
                  (size_t)ns_shape_count((back ? s->x : s->y)->shape) * sizeof(float));
    const float *weights = s->weights;
    for (const int32_t *count = s->counts; count < s->counts + ns_rows(s->x); count++) {
        if (*count > 0)
            backend->gemm(backend,
                          &(ns_gemm_args){back ? area : *count, channels, back ? *count : area,
                                          .transpose_a = back, .a = weights,
                                          .b = back ? sums : pixels, .c = back ? pixels : sums});
        weights += (int64_t)*count * area;
        sums += (int64_t)*count * channels;
        pixels += ns_columns(s->x);
    }
}

static void pool_regions_backward(ns_tape *tape, const void *saved)
{
    const saved_maps *s = saved;
    float *dx = NS_TAPE_TAKE(tape, float, ns_shape_count(s->x->shape));
    weigh(tape, s, dx, s->y->grad, true);
    ns_tape_add_grad(tape, s->x, dx);
}

ns_tensor *ns_pool_regions(ns_tape *tape, ns_tensor *x, const ns_tensor *weights,
                           const int32_t *counts)
{
    saved_maps s = {
        x,
        ns_tape_tensor(tape, (ns_shape){2, {ns_rows(weights), x->shape.sizes[3]}}, x->needs_grad),
        .weights = weights->data, .counts = counts};
    weigh(tape, &s, x->data, s.y->data, false);
    ns_tape_record(tape, s.y, pool_regions_backward, &s, sizeof s);
    return s.y;
}

static void resize_backward(ns_tape *tape, const void *saved)
{
    const saved_maps *s = saved;
    ns_extent from = ns_extent_of(s->x);
    float *dx = NS_TAPE_TAKE(tape, float, ns_shape_count(s->x->shape));
    NS_LAUNCH(tape->backend, resize_grad, ns_rows(s->x) * from.height, from.width, from,
              ns_extent_of(s->y), (int)s->x->shape.sizes[3], dx, ns_grad(s->y), s->y->type);
    ns_add_float_grad(tape, s->x, dx);
}

ns_tensor *ns_resize_maps(ns_tape *tape, ns_tensor *x, ns_extent size)
{
    saved_maps s = {x, .y = images_like(tape, x, size)};
    NS_LAUNCH(tape->backend, resize, ns_rows(x) * size.height, size.width, ns_extent_of(x), size,
              (int)x->shape.sizes[3], ns_data(x), ns_data(s.y), x->type);
    ns_tape_record(tape, s.y, resize_backward, &s, sizeof s);
    return s.y;
}
