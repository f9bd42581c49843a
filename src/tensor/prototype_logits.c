/* Logits from distances to prototypes. */
#include <assert.h>

#include "tensor/ops.h"
#include "tensor/trace.h"

typedef struct {
    ns_tensor *x, *prototypes, *y;
    ns_prototype_logits_args args;
} saved_prototype_logits;

static void prototype_logits_backward(ns_tape *tape, const void *saved)
{
    const saved_prototype_logits *s = saved;
    ns_prototype_logits_args args = s->args;
    args.y = s->y->grad;
    args.grad = NS_TAPE_TAKE(tape, float, ns_shape_count(s->x->shape));
    tape->backend->prototype_logits_grad(tape->backend, &args, args.rows, args.dims);
    ns_tape_add_grad(tape, s->x, args.grad);
    args.grad = NS_TAPE_TAKE(tape, float, ns_shape_count(s->prototypes->shape));
    tape->backend->prototypes_grad(tape->backend, &args, args.values, args.dims);
    ns_tape_add_grad(tape, s->prototypes, args.grad);
}

ns_tensor *ns_prototype_logits(ns_tape *tape, ns_tensor *x, ns_tensor *prototypes)
{
    assert(ns_columns(x) == ns_columns(prototypes));
    int rows = (int)ns_rows(x), values = (int)ns_rows(prototypes);
    ns_tensor *y = ns_tape_tensor(tape, (ns_shape){2, {rows, values}}, true);
    saved_prototype_logits s = {
        x, prototypes, y, {rows, values, ns_columns(x), x->data, prototypes->data, y->data, NULL}};
    tape->backend->prototype_logits(tape->backend, &s.args, rows, values);
    NS_TRACE(tape, y, "prototype_logits", NS_INPUTS(x, prototypes));
    ns_tape_record(tape, y, prototype_logits_backward, &s, sizeof s);
    return y;
}
