/* Maximum pooling. */
#include <assert.h>

#include "tensor/ops.h"

typedef struct {
    ns_tensor *x, *y;
    ns_max_pool_args args;
} saved_pool;

static void max_pool_backward(ns_tape *tape, const void *saved)
{
    const saved_pool *s = saved;
    size_t bytes = (size_t)ns_shape_count(s->x->shape) * sizeof(float);
    ns_max_pool_args args = s->args;
    args.y = s->y->grad;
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
    saved_pool s = {.x = x, .y = ns_tape_tensor(tape, halved, x->needs_grad)};
    s.args =
        (ns_max_pool_args){(int)sizes[1], (int)sizes[2], (int)sizes[3], x->data, s.y->data, NULL};
    tape->backend->max_pool(tape->backend, &s.args, ns_shape_count(halved) / sizes[3],
                            (int)sizes[3]);
    ns_tape_record(tape, s.y, max_pool_backward, &s, sizeof s);
    return s.y;
}
