#include "tensor/tape.h"

struct ns_tape_entry {
    struct ns_tape_entry *previous;
    const ns_tensor *output;
    void (*backward)(ns_tape *, const void *saved);
    max_align_t saved[];
};

ns_tape ns_tape_new(ns_backend *backend, const ns_step_state *step, float *meters)
{
    return (ns_tape){.backend = backend,
                     .step = step,
                     .meters = meters,
                     .device_memory = ns_device_arena(backend),
                     .host_memory = ns_host_arena()};
}

void ns_tape_free(ns_tape *tape)
{
    ns_arena_free(&tape->device_memory);
    ns_arena_free(&tape->host_memory);
}

void ns_tape_restart(ns_tape *tape, ns_tape_mode mode)
{
    ns_arena_reset(&tape->device_memory);
    ns_arena_reset(&tape->host_memory);
    tape->mode = mode;
    tape->row_keys = NULL;
    tape->dropout_calls = 0;
    tape->last = NULL;
}

void ns_tape_backward(ns_tape *tape)
{
    for (; tape->last; tape->last = tape->last->previous) {
        if (tape->last->output->grad)
            tape->last->backward(tape, tape->last->saved);
    }
}

void *ns_tape_take(ns_tape *tape, size_t bytes)
{
#ifdef NS_POISON
    return ns_device_filled(&tape->device_memory, 0xff, bytes); /* NaN, so stale reads show */
#else
    return ns_arena_take(&tape->device_memory, bytes);
#endif
}

ns_tensor *ns_tape_tensor(ns_tape *tape, ns_shape shape, bool needs_grad)
{
    ns_tensor *tensor = ns_arena_take(&tape->host_memory, sizeof *tensor);
    *tensor = (ns_tensor){.shape = shape,
                          .data = NS_TAPE_TAKE(tape, float, ns_shape_count(shape)),
                          .needs_grad = needs_grad && tape->mode == NS_TAPE_LEARN};
    return tensor;
}

void ns_tape_record(ns_tape *tape, const ns_tensor *output,
                    void (*backward)(ns_tape *, const void *saved), const void *saved, size_t size)
{
    if (!output->needs_grad)
        return;
    struct ns_tape_entry *entry = ns_arena_take(&tape->host_memory, sizeof *entry + size);
    *entry = (struct ns_tape_entry){tape->last, output, backward};
    memcpy(entry->saved, saved, size);
    tape->last = entry;
}

void ns_tape_add_grad(ns_tape *tape, ns_tensor *x, float *grad)
{
    if (x->grad)
        NS_LAUNCH(tape->backend, add, ns_rows(x), ns_columns(x), .x = grad, .y = x->grad);
    else
        x->grad = grad;
}

void ns_tape_add_loss(ns_tape *tape, ns_meter meter, const float *values, int64_t count,
                      ns_tensor *x, float *grad)
{
    tape->backend->column_sums(tape->backend, values, count, 1, tape->meters + meter);
    if (x->needs_grad)
        ns_tape_add_grad(tape, x, grad);
}
