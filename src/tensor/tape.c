#include "tensor/tape.h"

#include "core/memory.h"

struct ns_tape_constant {
    struct ns_tape_constant *next;
    void (*fill)(void *host, const void *key);
    void *values;
    char key[];
};

struct ns_tape_entry {
    struct ns_tape_entry *previous;
    const ns_tensor *output;
    void (*backward)(ns_tape *, const void *saved);
    const float *grads_end; /* of the ops before this one */
    max_align_t saved[];
};

ns_tape ns_tape_new(ns_backend *backend, const ns_step_state *step, float *meters)
{
    return (ns_tape){.backend = backend,
                     .step = step,
                     .meters = meters,
                     .device_memory = ns_device_arena(backend),
                     .host_memory = ns_host_arena(),
                     .scratch = {ns_device_arena(backend).allocator, .by_size = true},
                     .kept = ns_device_arena(backend)};
}

void ns_tape_free(ns_tape *tape)
{
    ns_arena_free(&tape->device_memory);
    ns_arena_free(&tape->host_memory);
    ns_arena_free(&tape->scratch);
    ns_arena_free(&tape->kept);
    free(tape->budget.bytes);
    while (tape->constants) {
        struct ns_tape_constant *constant = tape->constants;
        tape->constants = constant->next;
        tape->backend->release(tape->backend, constant->values);
        free(constant);
    }
}

/* For larger losses and for evaluation, a third of the free memory stays so, and at least as much
 * as the pass has taken. */
static void choose_kept_blocks(ns_tape *tape)
{
    ns_block_budget *budget = &tape->budget;
    size_t left = tape->backend->free_bytes(tape->backend);
    size_t reserve =
        NS_MAX(left / 3, ns_arena_bytes(&tape->device_memory) + ns_arena_bytes(&tape->scratch));
    for (; budget->kept < budget->count && left >= reserve + budget->bytes[budget->kept];
         budget->kept++)
        left -= budget->bytes[budget->kept];
    budget->measuring = false;
    if (budget->kept > 0)
        ns_arena_free(&tape->device_memory); /* its blocks will be asked for in another order */
}

void ns_tape_restart(ns_tape *tape, ns_tape_mode mode)
{
    if (tape->budget.measuring)
        choose_kept_blocks(tape);
    tape->budget.next = 0;
    ns_arena_reset(&tape->kept);
    ns_arena_reset(&tape->device_memory);
    ns_arena_reset(&tape->host_memory);
    tape->mode = mode;
    tape->row_keys = NULL;
    tape->dropout_calls = 0;
    tape->last = NULL;
    tape->grads_end = NULL;
}

bool ns_tape_step_back(ns_tape *tape)
{
    const struct ns_tape_entry *entry = tape->last;
    if (!entry)
        return false;
    if (ns_grad(entry->output))
        entry->backward(tape, entry->saved);
    tape->last = entry->previous;
    tape->grads_end = entry->grads_end;
    return true;
}

void ns_tape_backward(ns_tape *tape)
{
    while (ns_tape_step_back(tape))
        continue;
}

void ns_tape_timer_switch(ns_tape *tape, ns_timer timer)
{
    if (tape->timed)
        tape->backend->timer_switch(tape->backend, timer);
}

void *ns_tape_take(ns_tape *tape, size_t bytes)
{
#ifdef NS_POISON
    return ns_device_filled(&tape->device_memory, 0xff, bytes); /* NaN, so stale reads show */
#else
    return ns_arena_take(&tape->device_memory, bytes);
#endif
}

void *ns_tape_host(ns_tape *tape, size_t bytes)
{
    return memset(ns_arena_take(&tape->host_memory, bytes), 0, bytes);
}

float *ns_tape_fetch(ns_tape *tape, const float *device, int64_t count)
{
    float *host = ns_arena_take(&tape->host_memory, (size_t)count * sizeof *host);
    tape->backend->download(tape->backend, host, device, (size_t)count * sizeof *host);
    return host;
}

ns_tensor *ns_tape_typed(ns_tape *tape, ns_float_type type, ns_shape shape, bool needs_grad)
{
    ns_tensor *tensor = ns_arena_take(&tape->host_memory, sizeof *tensor);
    *tensor =
        (ns_tensor){shape, .needs_grad = needs_grad && tape->mode >= NS_TAPE_TRAIN, .type = type};
    ns_set_data(tensor, ns_tape_take(tape, ns_bytes(tensor)));
    return tensor;
}

void ns_tape_record(ns_tape *tape, const ns_tensor *output,
                    void (*backward)(ns_tape *, const void *saved), const void *saved, size_t size)
{
    if (!output->needs_grad)
        return;
    struct ns_tape_entry *entry = ns_arena_take(&tape->host_memory, sizeof *entry + size);
    *entry = (struct ns_tape_entry){tape->last, output, backward, tape->grads_end};
    memcpy(entry->saved, saved, size);
    tape->last = entry;
}

void ns_tape_touch(ns_tape *tape, const ns_tensor *parameter)
{
    if (!parameter->grad)
        return;
    const float *end = parameter->grad + ns_shape_count(parameter->shape);
    if ((uintptr_t)end > (uintptr_t)tape->grads_end)
        tape->grads_end = end;
}

void ns_tape_add_grad(ns_tape *tape, ns_tensor *x, void *grad)
{
    if (ns_grad(x))
        NS_LAUNCH(tape->backend, add, ns_rows(x), ns_columns(x), grad, ns_grad(x), x->type);
    else
        ns_set_grad(x, grad);
}

void ns_tape_multiply_into_grad(ns_tape *tape, ns_tensor *x, ns_gemm_args product)
{
    if (!x->needs_grad || (x->is_parameter && tape->mode == NS_TAPE_INPUT_GRAD))
        return;
    product.accumulate = ns_grad(x) != NULL;
    if (!product.accumulate)
        ns_set_grad(x, ns_tape_take(tape, ns_bytes(x)));
    product.c = ns_grad(x);
    product.c_type = x->type;
    tape->backend->gemm(tape->backend, &product);
}

void ns_sum_grad_rows(ns_tape *tape, const ns_tensor *y, int columns, float *sums)
{
    tape->backend->column_sums(
        tape->backend, &(ns_column_sums_args){ns_grad(y), ns_shape_count(y->shape) / columns,
                                              columns, sums, y->type, .matrices = 1});
}

const void *ns_tape_cached(ns_tape *tape, void (*fill)(void *host, const void *key),
                           const void *key, size_t key_bytes, size_t bytes)
{
    struct ns_tape_constant *constant = tape->constants;
    while (constant && (constant->fill != fill || memcmp(constant->key, key, key_bytes) != 0))
        constant = constant->next;
    if (constant)
        return constant->values;
    ns_backend *backend = tape->backend;
    constant = ns_alloc(1, sizeof *constant + key_bytes);
    *constant = (struct ns_tape_constant){tape->constants, fill, backend->alloc(backend, bytes)};
    memcpy(constant->key, key, key_bytes);
    tape->constants = constant;
    void *host = ns_alloc(1, bytes);
    fill(host, key);
    backend->upload(backend, constant->values, host, bytes);
    free(host);
    return constant->values;
}

ns_tensor *ns_tape_constant(ns_tape *tape, ns_shape shape, const float *host)
{
    return ns_tape_detach(
        tape, &(ns_tensor){shape, .data = NS_TAPE_UPLOAD(tape, host, ns_shape_count(shape))});
}

ns_tensor *ns_tape_detach(ns_tape *tape, const ns_tensor *x)
{
    ns_tensor *view = NS_TAPE_HOST(tape, ns_tensor, 1);
    *view = (ns_tensor){x->shape, .type = x->type, .node = x->node};
    ns_set_data(view, ns_data(x));
    return view;
}

void ns_tape_add_loss(ns_tape *tape, ns_meter meter, const float *values, int64_t count,
                      ns_tensor *x, float *grad)
{
    ns_column_sums(tape->backend, values, count, 1, tape->meters + meter);
    if (x->needs_grad)
        ns_tape_add_grad(tape, x, grad);
}
