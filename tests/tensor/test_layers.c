#include "tensor/collective_ops.h"
#include "tensor/latent.h"
#include "tensor/ops.h"
#include "tests/support/gradient.h"
#include "tests/support/worlds.h"

static void build_pool(ns_tape *tape, ns_tensor **leaves, const void *extra NS_UNUSED)
{
    test_close_graph(tape, ns_max_pool(tape, leaves[0]));
}

TEST(pooling_takes_each_largest_and_drops_an_odd_edge)
{
    enum { COUNT = 2 * 5 * 4 * 3 };
    ns_tape tape = test_tape(1, 0);
    ns_tensor *x =
        test_leaf((ns_shape){4, {1, 3, 4, 1}}, (float[]){1, 5, 0, -1, 2, 3, -2, -3, 9, 9, 9, 9});
    ASSERT_NEAR(FETCH(float, ns_max_pool(&tape, x)->data, 2), ((float[]){5, 0}), 2, 0);
    /* No two are within a nudge of each other. */
    int32_t order[COUNT];
    float apart[COUNT];
    ns_permutation(order, COUNT, 1);
    for (int i = 0; i < COUNT; i++)
        apart[i] = 0.02f * (float)order[i] - 1;
    CU_ASSERT(test_gradients_match(
        &tape, build_pool, (ns_tensor *[]){test_leaf((ns_shape){4, {2, 5, 4, 3}}, apart), NULL},
        NULL));
    ns_tape_free(&tape);
}

/* The second of three images is padding, and has no loss. */
static ns_tensor *normalise(ns_tape *tape, ns_tensor **leaves, ns_tensor *const *running)
{
    return ns_batch_norm(tape, (ns_peers){.comm = ns_comm_solo()}, leaves[0],
                         DEVICE(((int32_t[]){0, NS_PADDING, 1}), 3),
                         (ns_norm_weights){leaves[1], leaves[2], running[0], running[1]});
}

static void build_norm(ns_tape *tape, ns_tensor **leaves, const void *running)
{
    ns_tensor *y = normalise(tape, leaves, running);
    test_close_graph(
        tape, ns_join_rows(tape, ns_slice_rows(tape, y, 2, 1), ns_slice_rows(tape, y, 0, 1)));
}

TEST(batch_norm_ignores_padding_tracks_its_statistics_and_has_the_right_gradients)
{
    ns_tape tape = test_tape(0.5f, 0);
    ns_shape one = {1, {1}}, three = {1, {3}};
    ns_tensor *running[] = {test_leaf(one, (float[]){0}), test_leaf(one, (float[]){1})};
    ns_tensor *known[] = {test_leaf((ns_shape){4, {3, 1, 2, 1}}, (float[]){1, 5, 99, 99, 5, 1}),
                          test_leaf(one, (float[]){3}), test_leaf(one, (float[]){10})};
    ASSERT_NEAR(FETCH(float, normalise(&tape, known, running)->data, 2), ((float[]){7, 13}), 2,
                1e-5);
    double mean = 0.1 * 3, variance = 0.9 + 0.1 * 16 / 3;
    ns_tape_restart(&tape, NS_TAPE_INFER);
    CU_ASSERT_DOUBLE_EQUAL(*FETCH(float, normalise(&tape, known, running)->data, 1),
                           10 + 3 * (1 - mean) / sqrt(variance), 1e-4);

    ns_tensor *leaves[] = {test_leaf((ns_shape){4, {3, 2, 2, 3}}, NULL), test_leaf(three, NULL),
                           test_leaf(three, NULL), NULL};
    CU_ASSERT(
        test_gradients_match(&tape, build_norm, leaves,
                             (ns_tensor *[]){test_leaf(three, NULL), test_leaf(three, NULL)}));
    ns_tape_free(&tape);
}

static void build_prototype_logits(ns_tape *tape, ns_tensor **leaves, const void *extra NS_UNUSED)
{
    ns_tensor *means = ns_sum_over_ranks(tape, (ns_peers){.comm = ns_comm_solo()},
                                         ns_matmul(tape, leaves[1], leaves[0], false));
    test_close_graph(tape, ns_log_softmax(tape, ns_prototype_logits(tape, leaves[0], means)));
}

TEST(a_prototype_logit_is_minus_the_squared_distance_with_gradients_through_both_sides)
{
    ns_tape tape = test_tape(0.5f, 0);
    ns_tensor *y = ns_prototype_logits(&tape, test_leaf((ns_shape){2, {1, 2}}, (float[]){1, 1}),
                                       test_leaf((ns_shape){2, {2, 2}}, (float[]){4, 5, 1, 0}));
    ASSERT_NEAR(FETCH(float, y->data, 2), ((float[]){-25, -1}), 2, 0);
    ns_tensor *leaves[] = {test_leaf((ns_shape){2, {4, 2}}, NULL),
                           test_leaf((ns_shape){2, {3, 4}}, test_distributions(3, 4, false)), NULL};
    CU_ASSERT(test_gradients_match(&tape, build_prototype_logits, leaves, NULL));
    ns_tape_free(&tape);
}

static void key_rows(ns_tape *tape, int rows)
{
    uint64_t *keys = HOST(uint64_t, rows);
    for (int row = 0; row < rows; row++)
        keys[row] = ns_subkey(3, (uint64_t)row);
    tape->row_keys = DEVICE(keys, rows);
}

static ns_tensor *repeated(const float *row, int columns, int rows)
{
    float *all = HOST(float, rows *columns);
    for (int at = 0; at < rows * columns; at++)
        all[at] = row[at % columns];
    return test_leaf((ns_shape){2, {rows, columns}}, all);
}

static void build_latent(ns_tape *tape, ns_tensor **leaves, const void *extra NS_UNUSED)
{
    key_rows(tape, 3);
    ns_tensor *u =
        ns_draw_latent(tape, leaves[0], DEVICE(((int32_t[]){0, NS_PADDING, 1}), 3), 0.3f);
    test_close_graph(tape, u);
}

TEST(a_latent_has_its_mean_its_variance_and_its_divergence)
{
    enum { ROWS = 4000 };
    ns_tape tape = test_tape(1.0f / ROWS, 0);
    key_rows(&tape, ROWS);
    ns_tensor *drawn = ns_draw_latent(&tape, repeated((float[]){3, logf(4)}, 2, ROWS),
                                      DEVICE(HOST(int32_t, ROWS), ROWS), 2);
    const float *u = FETCH(float, drawn->data, ROWS);
    double mean = 0, variance = 0;
    for (int row = 0; row < ROWS; row++) {
        mean += u[row] / ROWS;
        variance += pow(u[row] - 3, 2) / ROWS;
    }
    CU_ASSERT_DOUBLE_EQUAL(mean, 3, 0.15);
    CU_ASSERT_DOUBLE_EQUAL(variance, 4, 0.4);
    CU_ASSERT_DOUBLE_EQUAL(test_take_loss(&tape), 9 + 4 - 1 - log(4), 1e-2);
    ns_tape_free(&tape);
    tape = test_tape(0.5f, 0);
    CU_ASSERT(test_gradients_match(
        &tape, build_latent, (ns_tensor *[]){test_leaf((ns_shape){2, {3, 4}}, NULL), NULL}, NULL));
    ns_tape_free(&tape);
}

static ns_tensor *draw_worlds(ns_tape *tape, ns_tensor *log_q, int group, bool hard)
{
    key_rows(tape, (int)ns_rows(log_q));
    return ns_gumbel(tape, log_q,
                     (ns_gumbel_layout){DEVICE(((int32_t[]){0, 3, 6}), 3), 2, group, hard});
}

static void build_gumbel(ns_tape *tape, ns_tensor **leaves, const void *group)
{
    test_close_graph(tape, draw_worlds(tape, leaves[0], *(const int *)group, false));
}

TEST(a_hard_gumbel_draw_samples_the_worlds_and_a_soft_one_has_the_right_gradients)
{
    enum { ROWS = 4000 };
    ns_tape tape = test_tape(0.5f, 0);
    const float *log_q = test_distributions(2, 3, true);
    double chances[9];
    for (int world = 0; world < 9; world++)
        chances[world] = expf(log_q[world % 3] + log_q[3 + world / 3]);
    for (int group = 1; group <= 2; group++) {
        const float *y =
            FETCH(float, draw_worlds(&tape, repeated(log_q, 6, ROWS), group, true)->data, 6 * ROWS);
        int counts[9] = {0};
        for (int row = 0; row < ROWS; row++, y += 6)
            counts[(int)(y[1] + 2 * y[2] + 3 * y[4] + 6 * y[5])]++;
        CU_ASSERT(test_counts_fit(counts, chances, 9));
        CU_ASSERT(test_gradients_match(
            &tape, build_gumbel, (ns_tensor *[]){test_leaf((ns_shape){2, {3, 6}}, NULL), NULL},
            &group));
    }
    ns_tape_free(&tape);
}

TEST(a_hard_gumbel_draw_passes_back_the_soft_one_s_gradient)
{
    const float *log_q = test_normals(6), *incoming = test_normals(6), *grads[2];
    for (int hard = 0; hard < 2; hard++) {
        ns_tape tape = test_tape(1, 0);
        ns_tensor *x = repeated(log_q, 6, 1);
        ns_tape_add_grad(&tape, draw_worlds(&tape, x, 2, hard), DEVICE(incoming, 6));
        ns_tape_backward(&tape);
        grads[hard] = FETCH(float, x->grad, 6);
        ns_tape_free(&tape);
    }
    CU_ASSERT(grads[0][0] != 0);
    ASSERT_NEAR(grads[1], grads[0], 6, 0);
}

static void build_error(ns_tape *tape, ns_tensor **leaves, const void *absolute)
{
    ns_tensor target = {leaves[0]->shape, .data = DEVICE(((float[]){0, 0, 0, 0, 5, 1}), 6)};
    ns_weighted_error(tape, leaves[0], &target, DEVICE(((int32_t[]){0, NS_PADDING, 1}), 3), 3,
                      *(const bool *)absolute);
}

TEST(weighted_errors_sum_over_pixels_and_leave_out_padding)
{
    ns_tape tape = test_tape(0.5f, 0);
    for (int absolute = 0; absolute < 2; absolute++) {
        ns_tensor *leaves[] = {test_leaf((ns_shape){2, {3, 2}}, (float[]){1, -2, 9, 9, 2, 2}),
                               NULL};
        CU_ASSERT(test_gradients_match(&tape, build_error, leaves, &(bool){absolute}));
        build_error(&tape, leaves, &(bool){absolute});
        CU_ASSERT_DOUBLE_EQUAL(test_take_loss(&tape), 1.5 * (absolute ? 7 : 15), 1e-5);
    }
    ns_tape_free(&tape);
}
