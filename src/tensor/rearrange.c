/* Ops that only move values. */
#include <assert.h>

#include "tensor/ops.h"
#include "tensor/trace.h"

typedef struct {
    ns_tensor *x, *y;
    int first;
} saved_columns;

/* Copies between `part` and its place among the columns of `whole`, or between their gradients. */
static void copy_part(ns_tape *tape, const ns_tensor *whole, void *all, int first,
                      const ns_tensor *part, void *some, bool into_whole)
{
    int length = ns_columns(whole), count = ns_columns(part);
    void *place = ns_float_at(whole->type, all, first);
    assert(part->type == whole->type);
    if (into_whole)
        NS_LAUNCH(tape->backend, copy_columns, ns_rows(part), count, some, count, place, length,
                  part->type);
    else
        NS_LAUNCH(tape->backend, copy_columns, ns_rows(part), count, place, length, some, count,
                  part->type);
}

static void slice_backward(ns_tape *tape, const void *saved)
{
    const saved_columns *s = saved;
    void *grad = ns_device_filled(&tape->device_memory, 0, ns_bytes(s->x));
    copy_part(tape, s->x, grad, s->first, s->y, ns_grad(s->y), true);
    ns_tape_add_grad(tape, s->x, grad);
}

ns_tensor *ns_slice_columns(ns_tape *tape, ns_tensor *x, int first, int count)
{
    if (count == ns_columns(x))
        return x;
    saved_columns s = {x, ns_tape_like(tape, x, (ns_shape){2, {ns_rows(x), count}}), first};
    copy_part(tape, x, ns_data(x), first, s.y, ns_data(s.y), false);
    NS_TRACE(tape, s.y, "slice_columns", NS_INPUTS(x),
             .options = {{"first", first}, {"count", count}});
    ns_tape_record(tape, s.y, slice_backward, &s, sizeof s);
    return s.y;
}

static void join_backward(ns_tape *tape, const void *saved)
{
    const saved_columns *s = saved;
    void *grad = ns_tape_take(tape, ns_bytes(s->x));
    copy_part(tape, s->y, ns_grad(s->y), s->first, s->x, grad, false);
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
    saved_columns s = {.y = ns_tape_typed(tape, parts[0]->type, shape, needs_grad)};
    for (int part = 0; part < count; s.first += ns_columns(parts[part++])) {
        s.x = parts[part];
        copy_part(tape, s.y, ns_data(s.y), s.first, s.x, ns_data(s.x), true);
        ns_tape_record(tape, s.y, join_backward, &s, sizeof s);
    }
    NS_TRACE(tape, s.y, "join_columns", (const ns_tensor *const *)parts, .input_count = count);
    return s.y;
}

typedef struct {
    ns_tensor *x, *y;
    const int32_t *targets;
} saved_rows;

static void spread_backward(ns_tape *tape, const void *saved)
{
    const saved_rows *s = saved;
    void *grad = ns_tape_take(tape, ns_bytes(s->x));
    NS_LAUNCH(tape->backend, pick_rows, ns_rows(s->x), ns_columns(s->x), ns_grad(s->y),
              ns_columns(s->x), s->targets, grad, s->x->type);
    ns_tape_add_grad(tape, s->x, grad);
}

ns_tensor *ns_spread_rows(ns_tape *tape, ns_tensor *x, ns_row_map map)
{
    if (!map.sources)
        return x;
    saved_rows s = {x, ns_tape_like(tape, x, (ns_shape){2, {map.rows, ns_columns(x)}}),
                    map.targets};
    NS_LAUNCH(tape->backend, pick_rows, map.rows, ns_columns(x), ns_data(x), ns_columns(x),
              map.sources, ns_data(s.y), x->type);
    NS_TRACE(tape, s.y, "spread_rows",
             NS_INPUTS(x, ns_trace_constant(tape, NS_I32, (ns_shape){1, {map.rows}}, map.sources)));
    ns_tape_record(tape, s.y, spread_backward, &s, sizeof s);
    return s.y;
}

static void reshape_backward(ns_tape *tape, const void *saved)
{
    const saved_rows *s = saved;
    ns_tape_add_grad(tape, s->x, ns_grad(s->y));
}

ns_tensor *ns_reshape(ns_tape *tape, ns_tensor *x, ns_shape shape)
{
    assert(ns_shape_count(shape) == ns_shape_count(x->shape));
    saved_rows s = {.x = x, .y = ns_tape_detach(tape, x)};
    s.y->shape = shape;
    s.y->needs_grad = x->needs_grad;
    NS_TRACE(tape, s.y, "reshape", NS_INPUTS(x));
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
