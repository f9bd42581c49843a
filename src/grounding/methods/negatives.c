#include "grounding/methods/negatives.h"

#include "core/memory.h"

void ns_energy_loss(ns_tape *tape, const ns_classifier_output *output, const int32_t *first,
                    int concepts, float linear, float square)
{
    int64_t rows = ns_rows(output->logits);
    float *loss = NS_TAPE_TAKE(tape, float, rows);
    float *grad = NS_TAPE_TAKE(tape, float, ns_shape_count(output->logits->shape));
    NS_LAUNCH(tape->backend, energy_loss, rows, 1, tape->step, output->owners, first, concepts,
              linear, square, output->logits->data, loss, grad);
    ns_tape_add_loss(tape, NS_METER_MAIN, loss, rows, output->logits, grad);
}

void ns_negatives_open(ns_negatives *n, ns_checkpoint *checkpoint, uint64_t key)
{
    int64_t values = n->count * ns_values_per_image(&n->classifier->like);
    float *noise = NS_NEW(float, values);
    ns_random random = {ns_subkey(key, NS_FOR_NEGATIVES), 0};
    for (int64_t at = 0; at < values; at++)
        noise[at] = ns_random_unit(&random);
    n->buffer = ns_device_copy(n->device_memory, noise, (size_t)values * sizeof *noise);
    free(noise);
    ns_checkpoint_track(checkpoint, "negatives", "buffer", NS_ON_DEVICE, NS_F32, values, n->buffer);
    n->probe = ns_tape_new(n->device_memory->allocator.owner, NULL,
                           ns_device_filled(n->device_memory, 0, NS_METERS * sizeof(float)));
}

void ns_negatives_close(ns_negatives *negatives)
{
    ns_tape_free(&negatives->probe);
}

/* Where the step's chains first..first + count − 1 lie in the buffer. */
static const int32_t *find_places(const ns_negatives *n, ns_tape *tape, const ns_step_plan *plan,
                                  int64_t first, int64_t count)
{
    int32_t *places = ns_arena_take(&tape->host_memory, (size_t)count * sizeof *places);
    for (int64_t at = 0; at < count; at++)
        places[at] = first + at < plan->images
                         ? (int32_t)((plan->step * n->stride + first + at) % n->count)
                         : NS_PADDING;
    return ns_device_copy(&tape->device_memory, places, (size_t)count * sizeof *places);
}

static void run_chains(ns_negatives *n, const ns_classifier_output *start, const uint64_t *keys)
{
    ns_tensor *x = start->pixels;
    for (int step = 0; step < n->steps; step++) {
        ns_tape_restart(&n->probe, NS_TAPE_INPUT_GRAD);
        ns_tensor input = {.shape = x->shape, .data = x->data, .needs_grad = true};
        ns_classifier_output output = {.pixels = &input, .owners = start->owners};
        n->classifier->forward(n->classifier, &n->probe, &output);
        ns_energy_loss(&n->probe, &output, n->first, n->classifier->knowledge->vocabulary.concepts,
                       1, 0);
        ns_tape_backward(&n->probe);
        NS_LAUNCH(n->probe.backend, langevin_step, ns_rows(x), ns_columns(x), input.grad, keys,
                  ns_subkey(NS_FOR_NEGATIVES, (uint64_t)step), n->step_size, n->noise, x->data);
    }
}

static void keep(ns_negatives *n, ns_tape *tape, const ns_batch *batch, int64_t rows, int size)
{
    size_t bytes = (size_t)(batch->micro_steps * rows * size) * sizeof(float);
    ns_tape_timer_switch(tape, NS_TIME_EXCHANGE);
    n->comm->all_gather(n->comm, n->moved, bytes);
    ns_tape_timer_switch(tape, NS_TIME_COMPUTE);
    if (batch->exchanged)
        ns_count_all_gather(batch->exchanged, n->comm, bytes);
    int64_t all = rows * batch->micro_steps * n->comm->size;
    NS_LAUNCH(tape->backend, keep_negatives, all, size, n->moved,
              find_places(n, tape, batch->plan, 0, all), size, n->buffer);
}

ns_classifier_output ns_negatives_draw(ns_negatives *n, ns_tape *tape, const ns_batch *batch)
{
    const ns_image_set *like = &n->classifier->like;
    int size = ns_values_per_image(like), shares = n->comm->size * batch->micro_steps;
    int64_t share = (int64_t)n->comm->rank * batch->micro_steps + batch->micro_step;
    /* Where the number of images varies, the rows come in few sizes. */
    int64_t most = ns_ceil_div(n->stride, shares), unit = ns_ceil_div(most, 8);
    int64_t rows = NS_MIN(most, unit * ns_ceil_div(batch->plan->images, unit * shares));
    if (!n->moved)
        n->moved = ns_arena_take(n->device_memory, (size_t)(shares * most * size) * sizeof(float));

    uint64_t *keys = ns_arena_take(&tape->host_memory, (size_t)rows * sizeof *keys);
    for (int64_t row = 0; row < rows; row++)
        keys[row] = ns_subkey(ns_subkey(batch->plan->state.key, NS_FOR_NEGATIVES),
                              (uint64_t)(share * rows + row));
    tape->row_keys = ns_device_copy(&tape->device_memory, keys, (size_t)rows * sizeof *keys);
    ns_classifier_output output = {.owners = find_places(n, tape, batch->plan, share * rows, rows)};
    output.pixels = ns_tape_tensor(
        tape, (ns_shape){4, {rows, like->height, like->width, like->channels}}, false);
    NS_LAUNCH(tape->backend, draw_negatives, rows, size, n->buffer, output.owners, tape->row_keys,
              size, n->restart, output.pixels->data);
    run_chains(n, &output, tape->row_keys);
    tape->backend->copy(tape->backend, n->moved + share * rows * size, output.pixels->data,
                        (size_t)(rows * size) * sizeof(float));
    if (batch->micro_step == batch->micro_steps - 1)
        keep(n, tape, batch, rows, size);
    return output;
}
