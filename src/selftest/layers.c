/* Ops whose kernels only make sense together, forward and backward on a tape. */
#include "selftest/inputs.h"
#include "selftest/selftest.h"
#include "tensor/across.h"
#include "tensor/latent.h"
#include "tensor/ops.h"

#define ROWS 37

static ns_tape begin(ns_trial *t)
{
    ns_tape tape = ns_tape_new(t->backend, ns_trial_step(t), ns_trial_normals(t, NS_METERS));
    ns_tape_restart(&tape, NS_TAPE_LEARN);
    tape.row_keys = ns_trial_keys(t, ROWS);
    return tape;
}

static ns_tensor *leaf(ns_trial *t, ns_shape shape)
{
    ns_tensor *x = NS_TRIAL_ZEROS(t, ns_tensor, 1);
    *x = (ns_tensor){shape, ns_trial_normals(t, ns_shape_count(shape)), .needs_grad = true};
    x->grad = ns_device_filled(&t->device_memory, 0, (size_t)ns_shape_count(shape) * sizeof(float));
    return x;
}

/* Keeps y, sends a random gradient back from it, and keeps those of the leaves up to a NULL. */
static void finish(ns_trial *t, ns_tape *tape, ns_tensor *y, ns_tensor *const *leaves)
{
    ns_trial_keep(t, y->data, ns_shape_count(y->shape));
    ns_tape_add_grad(tape, y, ns_trial_normals(t, ns_shape_count(y->shape)));
    ns_tape_backward(tape);
    for (; *leaves; leaves++)
        ns_trial_keep(t, (*leaves)->grad, ns_shape_count((*leaves)->shape));
    ns_trial_keep(t, tape->meters, NS_METERS);
    ns_tape_free(tape);
}

static void check_pooling(ns_trial *t)
{
    for (int side = 4; side <= 5; side++) {
        ns_trial_variant(t, "%d by 7", side);
        ns_tape tape = begin(t);
        ns_tensor *x = leaf(t, (ns_shape){4, {ROWS, side, 7, 11}});
        finish(t, &tape, ns_max_pool(&tape, x), (ns_tensor *[]){x, NULL});
    }
}

static void check_normalising(ns_trial *t)
{
    ns_tape tape = begin(t);
    ns_tensor *x = leaf(t, (ns_shape){4, {ROWS, 3, 5, 11}});
    ns_shape channels = {1, {11}};
    ns_norm_weights weights = {.gain = leaf(t, channels)};
    weights.bias = leaf(t, channels);
    weights.running_mean = leaf(t, channels);
    weights.running_variance = leaf(t, channels);
    ns_tensor *y = ns_batch_norm(&tape, (ns_peers){.comm = ns_comm_solo()}, x,
                                 ns_trial_examples(t, ROWS, ROWS), weights);
    ns_trial_keep(t, weights.running_mean->data, 11);
    ns_trial_keep(t, weights.running_variance->data, 11);
    finish(t, &tape, y, (ns_tensor *[]){x, weights.gain, weights.bias, NULL});
}

static void check_prototypes(ns_trial *t)
{
    ns_tape tape = begin(t);
    ns_tensor *x = leaf(t, (ns_shape){2, {ROWS, 19}}),
              *prototypes = leaf(t, (ns_shape){2, {5, 19}});
    finish(t, &tape, ns_closeness(&tape, x, prototypes), (ns_tensor *[]){x, prototypes, NULL});
}

static void check_latents(ns_trial *t)
{
    ns_tape tape = begin(t);
    ns_tensor *moments = leaf(t, (ns_shape){2, {ROWS, 2L * 23}});
    finish(t, &tape, ns_draw_latent(&tape, moments, ns_trial_examples(t, ROWS, ROWS), 0.7f),
           (ns_tensor *[]){moments, NULL});
}

static void check_worlds(ns_trial *t)
{
    static const int32_t first[] = {0, 3, 5, 8, 10};
    for (int group = 1; group <= 4; group *= 2) {
        ns_trial_variant(t, "%d slots a world", group);
        ns_tape tape = begin(t);
        ns_tensor *log_q = leaf(t, (ns_shape){2, {ROWS, 10}});
        ns_gumbel_layout layout = {NS_TRIAL_UPLOAD(t, first, 5), 4, group, .hard = group == 4};
        finish(t, &tape, ns_gumbel(&tape, log_q, layout), (ns_tensor *[]){log_q, NULL});
    }
}

const ns_check ns_layer_checks[] = {
    NS_SHARED_CHECK(max_pool, check_pooling),
    NS_SHARED_CHECK(max_pool_grad, check_pooling),
    NS_SHARED_CHECK(channel_sums, check_normalising),
    NS_SHARED_CHECK(norm_factors, check_normalising),
    NS_SHARED_CHECK(scale_channels, check_normalising),
    NS_SHARED_CHECK(norm_grad_factors, check_normalising),
    NS_SHARED_CHECK(norm_grad, check_normalising),
    NS_SHARED_CHECK(closeness, check_prototypes),
    NS_SHARED_CHECK(closeness_grad, check_prototypes),
    NS_SHARED_CHECK(prototypes_grad, check_prototypes),
    NS_SHARED_CHECK(draw_latent, check_latents),
    NS_SHARED_CHECK(draw_latent_grad, check_latents),
    NS_SHARED_CHECK(gumbel, check_worlds),
    NS_SHARED_CHECK(gumbel_grad, check_worlds),
    {0},
};
