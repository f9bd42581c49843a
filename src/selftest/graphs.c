#include "selftest/graphs.h"

ns_tape ns_trial_tape(ns_trial *t, int rows)
{
    ns_tape tape = ns_tape_new(t->backend, ns_trial_step(t), ns_trial_normals(t, NS_METERS));
    ns_tape_restart(&tape, NS_TAPE_LEARN);
    tape.row_keys = ns_trial_keys(t, rows);
    return tape;
}

ns_tensor *ns_trial_leaf(ns_trial *t, ns_shape shape)
{
    ns_tensor *x = NS_TRIAL_ZEROS(t, ns_tensor, 1);
    *x = (ns_tensor){shape, ns_trial_normals(t, ns_shape_count(shape)), .needs_grad = true};
    x->grad = ns_device_filled(&t->device_memory, 0, (size_t)ns_shape_count(shape) * sizeof(float));
    return x;
}

void ns_trial_finish(ns_trial *t, ns_tape *tape, ns_tensor *y, ns_tensor *const *leaves)
{
    ns_trial_keep(t, y->data, ns_shape_count(y->shape));
    ns_tape_add_grad(tape, y, ns_trial_normals(t, ns_shape_count(y->shape)));
    ns_tape_backward(tape);
    for (; *leaves; leaves++)
        ns_trial_keep(t, (*leaves)->grad, ns_shape_count((*leaves)->shape));
    ns_trial_keep(t, tape->meters, NS_METERS);
    ns_tape_free(tape);
}
