#include "tensor/feed.h"
#include "tensor/ops.h"
#include "tests/support/gradient.h"

static void build_linear(ns_tape *tape, ns_tensor **leaves, const void *extra NS_UNUSED)
{
    /* The hidden tensor is read twice, so its gradients must add. */
    ns_tensor *hidden = ns_linear(tape, leaves[0], leaves[1], leaves[2]);
    test_close_graph(tape, hidden);
    test_close_graph(tape, ns_linear(tape, hidden, leaves[3], leaves[4]));
}

TEST(linear_has_the_right_gradients)
{
    ns_tape tape = test_tape(0.3f, 0);
    ns_tensor *leaves[] = {
        test_leaf((ns_shape){4, {3, 2, 1, 2}}, NULL), test_leaf((ns_shape){2, {5, 4}}, NULL),
        test_leaf((ns_shape){1, {5}}, NULL),          test_leaf((ns_shape){2, {2, 5}}, NULL),
        test_leaf((ns_shape){1, {2}}, NULL),          NULL};
    CU_ASSERT(test_gradients_match(&tape, build_linear, leaves, NULL));
    ns_tape_free(&tape);
}

/* A product is read twice, once on each side of another. */
static void build_products(ns_tape *tape, ns_tensor **leaves, const void *extra NS_UNUSED)
{
    ns_tensor *hidden = ns_add_bias(tape, ns_matmul(tape, leaves[0], leaves[1], false), leaves[2]);
    ns_tensor *square = ns_matmul(tape, ns_unit_rows(tape, hidden, 2), hidden, true);
    ns_add_bias(tape, ns_add(tape, square, ns_matmul(tape, leaves[0], leaves[0], true)), leaves[3]);
    test_close_graph(tape, square);
}

TEST(products_sums_biases_and_unit_rows_have_the_right_gradients)
{
    ns_tape tape = test_tape(0.3f, 0);
    ns_tensor *leaves[] = {
        test_leaf((ns_shape){2, {3, 2}}, NULL), test_leaf((ns_shape){2, {2, 5}}, NULL),
        test_leaf((ns_shape){1, {5}}, NULL), test_leaf((ns_shape){1, {1}}, NULL), NULL};
    CU_ASSERT(test_gradients_match(&tape, build_products, leaves, NULL));
    ns_tensor *row = test_leaf((ns_shape){2, {1, 2}}, (float[]){3, -4});
    ASSERT_NEAR(FETCH(float, ns_unit_rows(&tape, row, 10)->data, 2), ((float[]){6, -8}), 2, 1e-6);
    ns_tape_free(&tape);
}

static const ns_conv_shape conv = {2, 5, 4, 2, 3, 2, 3, .kernel = 3, .stride = 2, .pad = 1};

static void build_conv(ns_tape *tape, ns_tensor **leaves, const void *transposed)
{
    test_close_graph(tape, (transposed ? ns_conv_transposed : ns_conv)(tape, conv, leaves[0],
                                                                       leaves[1], leaves[2]));
}

TEST(both_convolutions_have_the_right_gradients)
{
    ns_tape tape = test_tape(0.5f, 0);
    ns_shape filter = {4, {3, 3, 3, 2}};
    ns_tensor *forward[] = {test_leaf((ns_shape){4, {2, 5, 4, 2}}, NULL), test_leaf(filter, NULL),
                            test_leaf((ns_shape){1, {3}}, NULL), NULL};
    ns_tensor *transposed[] = {test_leaf((ns_shape){4, {2, 3, 2, 3}}, NULL),
                               test_leaf(filter, NULL), test_leaf((ns_shape){1, {2}}, NULL), NULL};
    CU_ASSERT(test_gradients_match(&tape, build_conv, forward, NULL));
    CU_ASSERT(test_gradients_match(&tape, build_conv, transposed, "transposed"));
    ns_tape_free(&tape);
}

/* Activations overwrite their input, so they get a copy: a product with the identity. */
static ns_tensor *copied(ns_tape *tape, ns_tensor *x)
{
    int64_t size = ns_columns(x);
    float *identity = HOST(float, size *size);
    for (int64_t i = 0; i < size; i++)
        identity[i * size + i] = 1;
    return ns_linear(tape, x, test_leaf((ns_shape){2, {size, size}}, identity),
                     test_leaf((ns_shape){1, {size}}, HOST(float, size)));
}

static void key_rows(ns_tape *tape, int rows)
{
    uint64_t *keys = HOST(uint64_t, rows);
    for (int row = 0; row < rows; row++)
        keys[row] = ns_subkey(5, (uint64_t)row);
    tape->row_keys = DEVICE(keys, rows);
}

static void build_activation(ns_tape *tape, ns_tensor **leaves, const void *extra)
{
    int choice = *(const int *)extra;
    key_rows(tape, 3);
    test_close_graph(tape,
                     ns_activate(tape, copied(tape, leaves[0]), choice / 2, choice % 2 ? 0.4f : 0));
}

TEST(activations_have_the_right_gradients_with_and_without_dropout)
{
    for (int choice = 0; choice < 2 * (NS_IDENTITY + 1); choice++) {
        ns_tape tape = test_tape(0.3f, 0);
        float *values = test_normals(33);
        for (int i = 0; i < 33; i++)
            values[i] += copysignf(0.05f, values[i]); /* away from the kink */
        ns_tensor *leaves[] = {test_leaf((ns_shape){2, {3, 11}}, values), NULL};
        CU_ASSERT(test_gradients_match(&tape, build_activation, leaves, &choice));
        ns_tape_free(&tape);
    }
}

TEST(activations_have_the_right_values)
{
    const float x[] = {-100, -1, 0, 0.5f, 100};
    const float expected[][5] = {{0, 0, 0, 0.5f, 100},
                                 {-1, -0.7615942f, 0, 0.4621172f, 1},
                                 {0, 0.2689414f, 0.5f, 0.6224593f, 1}};
    ns_tape tape = test_tape(1, 0);
    for (int kind = NS_RELU; kind <= NS_SIGMOID; kind++) {
        ns_tensor *y = ns_activate(&tape, test_leaf((ns_shape){2, {1, 5}}, x), kind, 0);
        ASSERT_NEAR(FETCH(float, y->data, 5), expected[kind], 5, 1e-6);
    }
    ns_tape_free(&tape);
}

TEST(dropout_keeps_the_mean_differs_by_layer_and_rests_at_inference)
{
    enum { ROWS = 20, SIZE = 20000 };
    float *ones = HOST(float, SIZE);
    for (int i = 0; i < SIZE; i++)
        ones[i] = 1;
    ns_tensor *x = test_leaf((ns_shape){2, {ROWS, SIZE / ROWS}}, ones);
    ns_tape tape = test_tape(1, 0);
    key_rows(&tape, ROWS);
    const float *first = FETCH(float, ns_dropout(&tape, x, 0.25f)->data, SIZE);
    const float *second = FETCH(float, ns_dropout(&tape, x, 0.25f)->data, SIZE);
    double mean = 0, both_dropped = 0;
    for (int i = 0; i < SIZE; i++) {
        mean += first[i] / SIZE;
        both_dropped += (first[i] == 0 && second[i] == 0) / (double)SIZE;
    }
    CU_ASSERT_DOUBLE_EQUAL(mean, 1, 0.02);
    CU_ASSERT_DOUBLE_EQUAL(both_dropped, 0.0625, 0.008);
    ns_tape_restart(&tape, NS_TAPE_INFER);
    ASSERT_NEAR(FETCH(float, ns_dropout(&tape, x, 0.25f)->data, SIZE), ones, SIZE, 0);
    ns_tape_free(&tape);
}

static void build_log_softmax(ns_tape *tape, ns_tensor **leaves, const void *extra NS_UNUSED)
{
    test_close_graph(tape, ns_log_softmax(tape, leaves[0]));
}

TEST(log_softmax_has_the_right_gradients_and_survives_large_logits)
{
    ns_tape tape = test_tape(0.3f, 0);
    ns_tensor *leaves[] = {test_leaf((ns_shape){2, {3, 7}}, NULL), NULL};
    CU_ASSERT(test_gradients_match(&tape, build_log_softmax, leaves, NULL));
    ns_tensor *y =
        ns_log_softmax(&tape, test_leaf((ns_shape){2, {1, 3}}, (float[]){1000, 1000, 990}));
    ASSERT_NEAR(FETCH(float, y->data, 3), ((float[]){-0.69317f, -0.69317f, -10.69317f}), 3, 1e-6);
    ns_tape_free(&tape);
}

static ns_tensor *rearrange(ns_tape *tape, ns_tensor *x)
{
    ns_tensor *parts[] = {ns_slice_columns(tape, x, 2, 1), ns_slice_columns(tape, x, 0, 3)};
    ns_row_map map = {3, DEVICE(((int32_t[]){1, NS_PADDING, 0}), 3),
                      DEVICE(((int32_t[]){2, 0, NS_PADDING}), 3)};
    return ns_spread_rows(tape, ns_join_columns(tape, parts, 2), map);
}

static void build_rearranged(ns_tape *tape, ns_tensor **leaves, const void *extra NS_UNUSED)
{
    ns_tensor *y = rearrange(tape, leaves[0]);
    ns_marked_loss(tape, y, DEVICE(((int32_t[]){1, NS_PADDING, 0}), 3),
                   DEVICE(((int32_t[]){0, 1, 1, 0, 1, 0, 0, 0}), 8), 0.7f);
    test_close_graph(tape, y);
}

TEST(slices_joins_spread_rows_and_the_marked_loss_have_the_right_values_and_gradients)
{
    ns_tape tape = test_tape(0.3f, 0);
    ns_tensor *x = test_leaf((ns_shape){2, {3, 4}}, (float[]){1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 9});
    ns_tensor *y = rearrange(&tape, x);
    ASSERT_NEAR(FETCH(float, y->data, 12), ((float[]){7, 5, 6, 7, 0, 0, 0, 0, 3, 1, 2, 3}), 12, 0);
    ns_marked_loss(&tape, y, DEVICE(((int32_t[]){0, 0, NS_PADDING}), 3),
                   DEVICE(((int32_t[]){0, 1, 1, 0}), 4), 2);
    CU_ASSERT_DOUBLE_EQUAL(test_take_loss(&tape), -22, 1e-6);
    CU_ASSERT(test_gradients_match(&tape, build_rearranged,
                                   (ns_tensor *[]){test_leaf(x->shape, NULL), NULL}, NULL));
    ns_tape_free(&tape);
}

TEST(the_squared_error_is_a_mean_that_leaves_out_padding)
{
    ns_tape tape = test_tape(0.5f, 0);
    ns_tensor *x = test_leaf((ns_shape){2, {2, 2}}, (float[]){1, 3, 50, 50});
    ns_squared_error(&tape, x, test_leaf(x->shape, HOST(float, 4)),
                     DEVICE(((int32_t[]){9, NS_PADDING}), 2));
    CU_ASSERT_DOUBLE_EQUAL(test_take_loss(&tape), 2.5, 1e-6);
    ASSERT_NEAR(FETCH(float, x->grad, 4), ((float[]){0.5f, 1.5f, 0, 0}), 4, 1e-6);
    ns_tape_free(&tape);
}

TEST(a_feed_loads_each_examples_images_and_keys_noise_by_example)
{
    uint8_t pixels[] = {0, 51, 102, 153, 204, 255};
    ns_split split = {2, (int32_t[]){0, 1, 2, 0}, .images = {3, 1, 2, 1, pixels}};
    ns_feed feed = ns_feed_of_split(&split, 2, test_device_arena());
    ns_tape tape = test_tape(1, 0);
    const int32_t examples[] = {1, NS_PADDING, 1};
    ns_instances loaded = ns_feed_load(&tape, &feed, DEVICE(examples, 3), examples, 3);
    ASSERT_NEAR(FETCH(float, loaded.pixels->data, 4), ((float[]){0.8f, 1, 0, 0.2f}), 4, 1e-6);
    CU_ASSERT_EQUAL(FETCH(int32_t, loaded.images, 6)[3], NS_PADDING);
    const uint64_t *keys = FETCH(uint64_t, tape.row_keys, 6);
    CU_ASSERT(keys[0] == keys[4] && keys[1] == keys[5] && keys[0] != keys[1]);
    ns_tape_free(&tape);
}

TEST(shifts_reach_every_offset_and_keep_channels_together)
{
    enum { ROWS = 200, SIZE = 3 * 3 * 2 };
    uint8_t pixels[SIZE] = {[8] = 51, [9] = 255};
    ns_split split = {ROWS, HOST(int32_t, ROWS), .images = {1, 3, 3, 2, pixels}};
    ns_feed feed = ns_feed_of_split(&split, 1, test_device_arena());
    feed.shift = 1;
    int32_t examples[ROWS];
    ns_permutation(examples, ROWS, 0);
    ns_tape tape = test_tape(1, 0);
    const float *y = FETCH(
        float, ns_feed_load(&tape, &feed, DEVICE(examples, ROWS), examples, ROWS).pixels->data,
        ROWS *SIZE);
    int seen[9] = {0}, total = 0;
    for (int at = 0; at < ROWS * SIZE; at += 2) {
        CU_ASSERT_DOUBLE_EQUAL(y[at], 0.2 * y[at + 1], 1e-6);
        seen[at / 2 % 9] += y[at] > 0;
        total += y[at] > 0;
    }
    CU_ASSERT_EQUAL(total, ROWS);
    for (int place = 0; place < 9; place++)
        CU_ASSERT(seen[place] > 8);
    ns_tape_free(&tape);
}
