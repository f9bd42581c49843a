/* Ops that only move values. */
#include <assert.h>

#include "tensor/ops.h"

typedef struct {
    ns_tensor *x, *y;
    int first;
} saved_columns;

/* The lengths are those of whole rows. */
static void copy_columns(ns_tape *tape, int64_t rows, int count, const float *from, int from_length,
                         float *to, int to_length)
{
    NS_LAUNCH(tape->backend, copy_columns, rows, count, from, from_length, to, to_length);
}

static void slice_backward(ns_tape *tape, const void *saved)
{
    const saved_columns *s = saved;
    size_t bytes = (size_t)ns_shape_count(s->x->shape) * sizeof(float);
    float *grad = ns_tape_take(tape, bytes);
    tape->backend->fill(tape->backend, grad, 0, bytes);
    int count = ns_columns(s->y);
    copy_columns(tape, ns_rows(s->x), count, s->y->grad, count, grad + s->first, ns_columns(s->x));
    ns_tape_add_grad(tape, s->x, grad);
}

ns_tensor *ns_slice_columns(ns_tape *tape, ns_tensor *x, int first, int count)
{
    if (count == ns_columns(x))
        return x;
    saved_columns s = {x, ns_tape_tensor(tape, (ns_shape){2, {ns_rows(x), count}}, x->needs_grad),
                       first};
    copy_columns(tape, ns_rows(x), count, x->data + first, ns_columns(x), s.y->data, count);
    ns_tape_record(tape, s.y, slice_backward, &s, sizeof s);
    return s.y;
}

static void join_backward(ns_tape *tape, const void *saved)
{
    const saved_columns *s = saved;
    int count = ns_columns(s->x);
    float *grad = NS_TAPE_TAKE(tape, float, ns_shape_count(s->x->shape));
    copy_columns(tape, ns_rows(s->x), count, s->y->grad + s->first, ns_columns(s->y), grad, count);
    ns_tape_add_grad(tape, s->x, grad);
}

ns_tensor *ns_join_columns(ns_tape *tape, ns_tensor *const *parts, int count)
{
    if (count == 1)
        return parts[0];
    ns_shape shape = {2, {ns_rows(parts[0]), 0}};
    bool needs_grad = false;
    for (int part = 0; part < count; part++) {
        shape.sizes[1] += ns_columns(parts[part]);
        needs_grad |= parts[part]->needs_grad;
    }
    saved_columns s = {.y = ns_tape_tensor(tape, shape, needs_grad)};
    for (int part = 0; part < count; s.first += ns_columns(parts[part++])) {
        s.x = parts[part];
        copy_columns(tape, ns_rows(s.x), ns_columns(s.x), s.x->data, ns_columns(s.x),
                     s.y->data + s.first, ns_columns(s.y));
        ns_tape_record(tape, s.y, join_backward, &s, sizeof s);
    }
    return s.y;
}

typedef struct {
    ns_tensor *x, *y;
    const int32_t *targets;
} saved_rows;

static void spread_backward(ns_tape *tape, const void *saved)
{
    const saved_rows *s = saved;
    float *grad = NS_TAPE_TAKE(tape, float, ns_shape_count(s->x->shape));
    NS_LAUNCH(tape->backend, pick_rows, ns_rows(s->x), ns_columns(s->x), s->y->grad,
              ns_columns(s->x), s->targets, grad);
    ns_tape_add_grad(tape, s->x, grad);
}

ns_tensor *ns_spread_rows(ns_tape *tape, ns_tensor *x, ns_row_map map)
{
    if (!map.sources)
        return x;
    ns_shape shape = {2, {map.rows, ns_columns(x)}};
    saved_rows s = {x, ns_tape_tensor(tape, shape, x->needs_grad), map.targets};
    NS_LAUNCH(tape->backend, pick_rows, map.rows, ns_columns(x), x->data, ns_columns(x),
              map.sources, s.y->data);
    ns_tape_record(tape, s.y, spread_backward, &s, sizeof s);
    return s.y;
}

static void reshape_backward(ns_tape *tape, const void *saved)
{
    const saved_rows *s = saved;
    ns_tape_add_grad(tape, s->x, s->y->grad);
}

ns_tensor *ns_reshape(ns_tape *tape, ns_tensor *x, ns_shape shape)
{
    assert(ns_shape_count(shape) == ns_shape_count(x->shape));
    saved_rows s = {.x = x, .y = ns_arena_take(&tape->host_memory, sizeof *x)};
    *s.y = (ns_tensor){.shape = shape, .data = x->data, .needs_grad = x->needs_grad};
    ns_tape_record(tape, s.y, reshape_backward, &s, sizeof s);
    return s.y;
}

static ns_tensor *as_one_row(ns_tape *tape, ns_tensor *x)
{
    return ns_reshape(tape, x, (ns_shape){2, {1, ns_shape_count(x->shape)}});
}

ns_tensor *ns_slice_rows(ns_tape *tape, ns_tensor *x, int first, int count)
{
    ns_shape shape = x->shape;
    shape.sizes[0] = count;
    int length = ns_columns(x);
    return ns_reshape(
        tape, ns_slice_columns(tape, as_one_row(tape, x), first * length, count * length), shape);
}

ns_tensor *ns_join_rows(ns_tape *tape, ns_tensor *upper, ns_tensor *lower)
{
    ns_shape shape = upper->shape;
    shape.sizes[0] += ns_rows(lower);
    ns_tensor *parts[2] = {as_one_row(tape, upper)};
    parts[1] = as_one_row(tape, lower);
    return ns_reshape(tape, ns_join_columns(tape, parts, 2), shape);
}
