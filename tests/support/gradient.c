#include "tests/support/gradient.h"

#include "tensor/ops.h"

#define NUDGE 4e-3f
#define TOLERANCE 5e-3

ns_tensor *test_leaf(ns_shape shape, const float *values)
{
    int64_t count = ns_shape_count(shape);
    ns_tensor *leaf = HOST(ns_tensor, 1);
    *leaf = (ns_tensor){shape, DEVICE(values ? values : test_normals(count), count),
                        DEVICE(HOST(float, count), count), .needs_grad = true};
    return leaf;
}

ns_tape test_tape(float mean_scale, float egp_scale)
{
    ns_step_state step = {.key = 7,
                          .mean_scale = mean_scale,
                          .egp_scale = egp_scale,
                          .entity_scale = 0.7f,
                          .penalty_scale = 0.9f,
                          .temperature = 1,
                          .relaxation = 0.8f};
    ns_tape tape =
        ns_tape_new(BACKEND, DEVICE(&step, 1), DEVICE(HOST(float, NS_METERS), NS_METERS));
    ns_tape_restart(&tape, NS_TAPE_TRAIN);
    return tape;
}

double test_take_loss(ns_tape *tape)
{
    const float *meters = FETCH(float, tape->meters, NS_METERS);
    BACKEND->fill(BACKEND, tape->meters, 0, NS_METERS * sizeof(float));
    return (double)meters[NS_METER_MAIN] + meters[NS_METER_REGULARISER];
}

void test_close_graph(ns_tape *tape, ns_tensor *y)
{
    int64_t count = ns_shape_count(y->shape);
    float *target = HOST(float, count);
    ns_random random = {99, 0};
    for (int64_t i = 0; i < count; i++)
        target[i] = ns_random_normal(&random);
    ns_squared_error(tape, y, &(ns_tensor){y->shape, .data = DEVICE(target, count)},
                     DEVICE(HOST(int32_t, ns_rows(y)), ns_rows(y)));
}

bool test_gradients_match(ns_tape *tape, test_graph *build, ns_tensor **leaves, const void *extra)
{
    return test_gradients_match_over(NUDGE, tape, build, leaves, extra);
}

bool test_gradients_match_over(float nudge, ns_tape *tape, test_graph *build, ns_tensor **leaves,
                               const void *extra)
{
    ns_tape_restart(tape, NS_TAPE_TRAIN);
    build(tape, leaves, extra);
    ns_tape_backward(tape);
    test_take_loss(tape);
    int count = 0;
    const float *analytic[16];
    for (; leaves[count]; count++)
        analytic[count] = FETCH(float, leaves[count]->grad, ns_shape_count(leaves[count]->shape));

    /* Each evaluation reuses the device memory of the one before, since the emulator's time for a
     * launch grows with the number of allocations. */
    ns_arena *memory = test_device_arena(), lasting = *memory;
    *memory = ns_device_arena(BACKEND);
    bool match = count > 0;
    for (int leaf = 0; leaf < count; leaf++) {
        int64_t size = ns_shape_count(leaves[leaf]->shape);
        float *data = leaves[leaf]->data, *values = FETCH(float, data, size),
              *numeric = HOST(float, size);
        bool any = false;
        for (int64_t i = 0; i < size; i++) {
            double losses[2];
            for (int side = 0; side < 2; side++) {
                BACKEND->upload(BACKEND, data + i, &(float){values[i] + (side ? nudge : -nudge)},
                                sizeof(float));
                ns_arena_reset(memory);
                ns_tape_restart(tape, NS_TAPE_NO_GRAD);
                build(tape, leaves, extra);
                losses[side] = test_take_loss(tape);
            }
            BACKEND->upload(BACKEND, data + i, &values[i], sizeof(float));
            numeric[i] = (float)((losses[1] - losses[0]) / (2 * nudge));
            any |= numeric[i] != 0;
        }
        match &= any && test_near(analytic[leaf], numeric, size, TOLERANCE);
    }
    ns_arena_free(memory);
    *memory = lasting;
    return match;
}
