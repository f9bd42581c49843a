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

/* Two pictures of three pixels. The second pixel is a bright label, and the third a dark border. */
static ns_image_set pictures_apart_by(uint8_t gap)
{
    uint8_t *pixels = HOST(uint8_t, 6);
    memcpy(pixels, (uint8_t[]){100, 255, 0, 100 + gap, 255, 0}, 6);
    return (ns_image_set){2, 1, 3, 1, .pixels = pixels};
}

/* The deviation is gap / 2 / √3, which is 255 / 8 at a gap of 110.4. */
TEST(contrast_is_measured_about_the_mean_picture)
{
    for (int gap = 0; gap < 156; gap++) {
        ns_image_set images = pictures_apart_by((uint8_t)gap);
        CU_ASSERT_EQUAL(ns_has_low_contrast(&images), gap > 0 && gap <= 110);
    }
}

TEST(pixels_get_one_scale_so_that_a_constant_one_still_counts)
{
    ns_image_set images = pictures_apart_by(20);
    ns_params params = {0};
    ns_scaler scaler = ns_scaler_declare(&params, 3);
    ns_params_build(&params, BACKEND, 0);
    ns_scaler_fit_pixels(scaler, BACKEND, &images);
    float pixels[] = {100 / 255.0f, 1, 0, 120 / 255.0f, 1, 10 / 255.0f}, root = sqrtf(3);
    ns_tape tape = test_tape(1, 0);
    ns_tensor *y = ns_scaler_apply(scaler, &tape, test_leaf((ns_shape){4, {2, 1, 3, 1}}, pixels));
    ASSERT_NEAR(FETCH(float, y->data, 6), ((float[]){-root, 0, 0, root, 0, root}), 6, 1e-5);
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
