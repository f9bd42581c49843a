#include "tensor/collective_ops.h"

#include <assert.h>

#include "tensor/trace.h"

void ns_all_reduce_in_step(ns_tape *tape, ns_peers peers, float *data, int64_t count)
{
    ns_tape_timer_switch(tape, NS_TIME_EXCHANGE);
    peers.comm->all_reduce(peers.comm, data, count, NS_F32);
    ns_tape_timer_switch(tape, NS_TIME_COMPUTE);
    if (peers.exchanged)
        ns_count_all_reduce(peers.exchanged, peers.comm, (size_t)count * sizeof *data);
}

typedef struct {
    ns_peers peers;
    ns_tensor *x, *y;
    ns_norm_batch batch;
    ns_norm_weights weights;
    const float *factors;
} saved_collective;

/* Each rank's loss has read the whole sum. */
static void sum_backward(ns_tape *tape, const void *saved)
{
    const saved_collective *s = saved;
    ns_all_reduce_in_step(tape, s->peers, s->x->grad, ns_shape_count(s->x->shape));
}

ns_tensor *ns_sum_over_ranks(ns_tape *tape, ns_peers peers, ns_tensor *x)
{
    ns_all_reduce_in_step(tape, peers, x->data, ns_shape_count(x->shape));
    ns_tape_record(tape, x, sum_backward, &(saved_collective){peers, .x = x},
                   sizeof(saved_collective));
    return x;
}

/* [Σ u, Σ u x, Σ 1][channels] over the global batch. */
static const float *global_sums(ns_tape *tape, const saved_collective *s, const float *u)
{
    ns_backend *backend = tape->backend;
    int width = 3 * s->batch.channels;
    int64_t lines = ns_rows(s->x) * s->batch.height;
    float *by_line = NS_TAPE_TAKE(tape, float, lines *width);
    float *sums = ns_device_filled(&tape->device_memory, 0, (size_t)width * sizeof *sums);
    NS_LAUNCH(backend, channel_sums, lines, s->batch.channels, s->batch, u, s->x->data, by_line,
              NS_FLOAT32);
    ns_column_sums(backend, by_line, lines, width, sums);
    ns_all_reduce_in_step(tape, s->peers, sums, width);
    return sums;
}

static void norm_backward(ns_tape *tape, const void *saved)
{
    const saved_collective *s = saved;
    int channels = s->batch.channels, pixels = (int)(ns_shape_count(s->x->shape) / channels);
    const float *sums = global_sums(tape, s, s->y->grad);
    float *slopes = NS_TAPE_TAKE(tape, float, 2 * channels);
    NS_LAUNCH(tape->backend, norm_grad_factors, 1, channels, 1, channels, 1, sums, s->factors,
              (float)(s->peers.comm->rank == 0), s->weights.gain->grad, s->weights.bias->grad,
              slopes);
    NS_LAUNCH(tape->backend, norm_grad, pixels, channels, s->batch, pixels, s->x->data, s->factors,
              slopes, s->y->grad, NS_FLOAT32);
    ns_tape_add_grad(tape, s->x, s->y->grad);
}

ns_tensor *ns_batch_norm(ns_tape *tape, ns_peers peers, ns_tensor *x, const int32_t *owners,
                         ns_norm_weights weights)
{
    assert(x->shape.rank == 4 && tape->mode != NS_TAPE_INPUT_GRAD);
    int channels = (int)x->shape.sizes[3], pixels = (int)(ns_shape_count(x->shape) / channels);
    float *factors = NS_TAPE_TAKE(tape, float, 4 * channels);
    saved_collective s = {peers,
                          x,
                          ns_tape_tensor(tape, x->shape, true),
                          {owners, (int)x->shape.sizes[1], (int)x->shape.sizes[2], channels},
                          weights,
                          factors};
    const float *sums = tape->mode == NS_TAPE_INFER ? NULL : global_sums(tape, &s, x->data);
    NS_LAUNCH(tape->backend, norm_factors, 1, channels, channels, 1, sums,
              tape->mode == NS_TAPE_TRAIN, weights.gain->data, weights.bias->data,
              weights.running_mean->data, weights.running_variance->data, factors);
    NS_LAUNCH(tape->backend, scale_channels, pixels, channels, channels, pixels, x->data, factors,
              s.y->data, NS_FLOAT32);
    NS_TRACE(
        tape, s.y, "batch_norm",
        NS_INPUTS(x, weights.gain, weights.bias, weights.running_mean, weights.running_variance),
        .options = {{"epsilon", NS_NORM_EPSILON}});
    ns_tape_record(tape, s.y, norm_backward, &s, sizeof s);
    ns_tape_touch(tape, weights.gain);
    ns_tape_touch(tape, weights.bias);
    return s.y;
}
