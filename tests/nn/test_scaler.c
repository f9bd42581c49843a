#include "nn/scaler.h"
#include "tensor/ops.h"
#include "tests/support/gradient.h"

TEST(the_scaler_standardises_columns_with_large_offsets_and_zeroes_constant_ones)
{
    float values[] = {1e6f - 0.25f, 1000.1f, -3, 0, 1e6f + 0.25f, 1000.1f, 5, 0};
    ns_params params = {0};
    ns_scaler scaler = ns_scaler_declare(&params, 4);
    ns_params_build(&params, BACKEND, 0);
    ns_scaler_fit(scaler, BACKEND, &(ns_image_set){2, 1, 1, 4, (void *)values, .features = true});
    values[5] = 7; /* a constant column has taught the model nothing */
    ns_tape tape = test_tape(1, 0);
    ns_tensor *y = ns_scaler_apply(scaler, &tape, test_leaf((ns_shape){2, {2, 4}}, values));
    ASSERT_NEAR(FETCH(float, y->data, 8), ((float[]){-1, 0, -1, 0, 1, 0, 1, 0}), 8, 1e-6);
    ns_tape_free(&tape);
    ns_params_free(&params);
}

static void build(ns_tape *tape, ns_tensor **leaves, const void *scaler)
{
    test_close_graph(tape, ns_scaler_apply(*(const ns_scaler *)scaler, tape, leaves[0]));
}

TEST(the_scaler_has_the_right_gradient)
{
    ns_tape tape = test_tape(1, 0);
    ns_scaler scaler = {test_leaf((ns_shape){1, {5}}, NULL), test_leaf((ns_shape){1, {5}}, NULL)};
    CU_ASSERT(test_gradients_match(
        &tape, build, (ns_tensor *[]){test_leaf((ns_shape){2, {3, 5}}, NULL), NULL}, &scaler));
    ns_tape_free(&tape);
}
