#include "nn/optimizer.h"
#include "tests/support/test.h"

typedef struct {
    ns_params params;
    ns_optimizer optimizer;
} fixture;

static fixture *start_at(float value)
{
    fixture *f = HOST(fixture, 1);
    ns_params_declare(&f->params, ns_format("x"), (ns_shape){1, {1}}, 0);
    f->params.list[0].mean = value;
    ns_params_build(&f->params, BACKEND, 0);
    f->optimizer = ns_optimizer_new(&f->params, test_device_arena());
    return f;
}

static float update(fixture *f, ns_optimizer_settings settings, float grad, float loss)
{
    BACKEND->upload(BACKEND, f->params.grads, &grad, sizeof grad);
    BACKEND->upload(BACKEND, f->params.grads + f->params.size, &loss, sizeof loss);
    ns_optimizer_update(&f->optimizer, &settings, DEVICE(&(ns_step_state){.lr = settings.lr}, 1));
    return *FETCH(float, f->params.values, 1);
}

TEST(the_optimisers_follow_their_definitions)
{
    for (ns_optimizer_kind kind = NS_SGD; kind <= NS_ADAMW; kind++) {
        fixture *f = start_at(2);
        double x = 2, mean = 0, variance = 0;
        for (int step = 1; step <= 5; step++) {
            float given = ns_random_normal(&test_random);
            double grad = given + (kind == NS_ADAMW ? 0 : 0.3 * x);
            mean = kind == NS_SGD ? 0.8 * mean + grad : 0.9 * mean + 0.1 * grad;
            variance = 0.999 * variance + 0.001 * grad * grad;
            x *= kind == NS_ADAMW ? 1 - 0.1 * 0.3 : 1;
            x -= kind == NS_SGD ? 0.1 * mean
                                : 0.1 * mean / (1 - pow(0.9, step)) /
                                      (sqrt(variance / (1 - pow(0.999, step))) + 1e-8);
            CU_ASSERT_DOUBLE_EQUAL(
                update(f, (ns_optimizer_settings){kind, 0.1f, 0.8f, .weight_decay = 0.3f}, given,
                       1),
                x, 1e-5);
        }
        ns_params_free(&f->params);
    }
}

/* ρ first passes 5 at the sixth step. */
TEST(radam_moves_by_the_mean_alone_until_it_trusts_the_variance)
{
    fixture *f = start_at(2);
    double x = 2, mean = 0, variance = 0, most = 2 / (1 - 0.999) - 1;
    for (int step = 1; step <= 9; step++) {
        float grad = ns_random_normal(&test_random);
        double faded = pow(0.999, step), rho = most - 2 * step * faded / (1 - faded);
        mean = 0.9 * mean + 0.1 * grad;
        variance = 0.999 * variance + 0.001 * grad * grad;
        double scale = step < 6
                           ? 1
                           : sqrt((rho - 4) * (rho - 2) * most / ((most - 4) * (most - 2) * rho)) /
                                 sqrt(variance / (1 - faded));
        x -= 0.5 * scale * mean / (1 - pow(0.9, step));
        CU_ASSERT_DOUBLE_EQUAL(update(f, (ns_optimizer_settings){NS_RADAM, .lr = 0.5f}, grad, 1), x,
                               1e-5);
    }
    ns_params_free(&f->params);
}

TEST(a_step_without_a_loss_is_skipped_and_a_nan_stops_all_updates)
{
    ns_optimizer_settings adam = {NS_ADAM, .lr = 0.5f};
    fixture *f = start_at(2);
    float moved = update(f, adam, 1, 1);
    CU_ASSERT_DOUBLE_EQUAL(moved, 1.5, 1e-5);
    CU_ASSERT_EQUAL(update(f, adam, 0, 0), moved);
    CU_ASSERT_EQUAL(update(f, adam, NAN, NAN), moved);
    CU_ASSERT_EQUAL(update(f, adam, 1, 1), moved);
    CU_ASSERT(FETCH(ns_update_state, f->optimizer.state, 1)->diverged);
    ns_params_free(&f->params);
}

TEST(groups_have_their_own_rates_and_the_rest_stays)
{
    ns_params params = {0};
    for (int i = 0; i < 3; i++) {
        ns_params_declare(&params, ns_format("x%d", i), (ns_shape){1, {1}}, 0);
        params.list[i].mean = 2;
    }
    ns_params_build(&params, BACKEND, 0);
    for (int i = 0; i < 3; i++)
        BACKEND->upload(BACKEND, params.list[i].tensor.grad, &(float){1e-10f}, sizeof(float));
    BACKEND->upload(BACKEND, params.grads + params.size, &(float){1}, sizeof(float));
    ns_optimizer optimizer = ns_optimizer_new(&params, test_device_arena());
    ns_optimizer_settings settings = {
        NS_ADAMW, .weight_decay = 0.5f, .group_count = 2,
        .groups = {{0, 1, .lr_scale = 2}, {2, 3, 5, .for_logits = true}}};
    ns_optimizer_update(&optimizer, &settings, DEVICE(&(ns_step_state){.lr = 0.1f}, 1));
    /* A gradient of 1e-10 is 1/101 of a step beside ε = 1e-8, and 100/101 beside ε = 1e-12. */
    const double expected[] = {2 - 0.2 * (1.0 / 101 + 0.5 * 2), 2, 2 - 0.5 * 100 / 101};
    for (int i = 0; i < 3; i++)
        CU_ASSERT_DOUBLE_EQUAL(*FETCH(float, params.list[i].tensor.data, 1), expected[i], 1e-5);
    ns_params_free(&params);
}

TEST(the_whole_gradient_is_clipped_and_parameters_scale_their_rates)
{
    ns_params params = {0};
    for (int i = 0; i < 3; i++)
        ns_params_declare(&params, ns_format("x%d", i), (ns_shape){1, {1}}, 0);
    params.list[1].lr_scale = 0.5f;
    params.list[2].lr_scale = 0;
    ns_params_build(&params, BACKEND, 0);
    static const float grads[] = {2, -3, 6}; /* of norm 7 */
    for (int i = 0; i < 3; i++)
        BACKEND->upload(BACKEND, params.list[i].tensor.grad, &grads[i], sizeof(float));
    BACKEND->upload(BACKEND, params.grads + params.size, &(float){1}, sizeof(float));
    ns_optimizer optimizer = ns_optimizer_new(&params, test_device_arena());
    const ns_step_state *step = DEVICE(&(ns_step_state){.lr = 1}, 1);
    ns_optimizer_update(&optimizer, &(ns_optimizer_settings){NS_SGD, .clip = 0.7f}, step);
    ns_optimizer_update(&optimizer, &(ns_optimizer_settings){NS_SGD, .clip = 8}, step);
    const double expected[] = {-2 * 1.1, 1.5 * 1.1, 0};
    for (int i = 0; i < 3; i++)
        CU_ASSERT_DOUBLE_EQUAL(*FETCH(float, params.list[i].tensor.data, 1), expected[i], 1e-5);
    ns_params_free(&params);
}
