#include "neurorule/batch.h"
#include "neurorule/scene_ops.h"
#include "tensor/ops.h"
#include "tests/support/gradient.h"

enum { ENTITIES = 4, PAIRS = 10, WIDTH = 3, TRIPLETS = PAIRS * WIDTH };

static ns_scene_layout two_scenes(ns_tape *tape)
{
    return ns_lay_out_scenes(tape, (int32_t[]){3, 1}, 2);
}

static ns_relation_targets targets(const uint8_t *labels, const float *weights, int predicates)
{
    return (ns_relation_targets){
        labels, DEVICE(weights, predicates),
        DEVICE(((float[PAIRS]){1, 0.5f, 2, 1, 1, 3, 0.25f, 1, 1, 1}), PAIRS)};
}

static void build_graph(ns_tape *tape, ns_tensor **leaves, const void *labels)
{
    ns_scene_layout layout = two_scenes(tape);
    ns_class_loss(tape, ns_log_softmax(tape, leaves[0]),
                  DEVICE(((int32_t[]){2, NS_PADDING, 0, 1}), ENTITIES));
    ns_tensor inputs = {{2, {PAIRS, 1}}, .data = DEVICE(HOST(float, PAIRS), PAIRS)};
    test_close_graph(tape, ns_join_pairs(tape, &layout, leaves[0], &inputs));
    ns_choice_loss(tape, leaves[1], targets(labels, (float[]){3, 1, 2}, WIDTH), 0.5f);
    ns_tensor *truth = ns_predicate_truth(tape, &layout, leaves[1], 0, NULL);
    ns_relation_loss(tape, ns_fuse(tape, leaves[1], truth, leaves[2]),
                     targets(labels, (float[]){1, 4, 2}, WIDTH));
}

TEST(scene_ops_have_the_right_gradients)
{
    ns_tape tape = test_tape(0.3f, 0);
    uint8_t labels[TRIPLETS];
    for (int at = 0; at < TRIPLETS; at++)
        labels[at] = (uint8_t)test_between(NS_ABSENT, NS_IGNORED);
    ns_tensor *leaves[] = {test_leaf((ns_shape){2, {ENTITIES, WIDTH}}, NULL),
                           test_leaf((ns_shape){2, {PAIRS, WIDTH}}, NULL),
                           test_leaf((ns_shape){2, {3, WIDTH}}, NULL), NULL};
    CU_ASSERT(test_gradients_match(&tape, build_graph, leaves, DEVICE(labels, TRIPLETS)));
    ns_tape_free(&tape);
}

TEST(the_losses_weigh_what_is_present_and_stay_finite)
{
    ns_tape tape = test_tape(0.5f, 0);
    ns_tensor *logits = test_leaf((ns_shape){2, {2, 2}}, (float[]){1, -200, 50, 2});
    uint8_t labels[] = {NS_ABSENT, NS_PRESENT, NS_IGNORED, NS_PRESENT};
    ns_relation_loss(&tape, logits, targets(DEVICE(labels, 4), (float[]){7, 3}, 2));
    CU_ASSERT_DOUBLE_EQUAL(test_take_loss(&tape),
                           0.5 * (log1p(exp(1)) + 3 * (200 + 0.5 * log1p(exp(-2)))), 1e-3);
    ns_choice_loss(&tape, logits, targets(DEVICE(labels, 4), (float[]){7, 3}, 2), 2);
    CU_ASSERT_DOUBLE_EQUAL(test_take_loss(&tape), 3 * 201, 1e-3);
    ns_tape_free(&tape);
}

TEST(pruning_keeps_the_strongest_pairs_and_the_annotated)
{
    ns_tape tape = test_tape(1, 0);
    ns_scene_layout layout = two_scenes(&tape);
    ns_tensor *logits =
        test_leaf((ns_shape){2, {PAIRS, 1}}, (float[]){9, 1, 2, 1, 9, 0, -1, 1, 9, 9});
    uint8_t labels[PAIRS] = {[6] = NS_PRESENT, [7] = NS_IGNORED};
    const float *truth = FETCH(
        float, ns_predicate_truth(&tape, &layout, logits, 3, DEVICE(labels, PAIRS))->data, PAIRS);
    float expected[PAIRS] = {0, ns_logistic(1), ns_logistic(2),
                             ns_logistic(1), [6] = ns_logistic(-1)};
    ASSERT_NEAR(truth, expected, PAIRS, 1e-6);
    ns_tape_free(&tape);
}

TEST(a_batch_has_the_geometry_and_labels_of_what_is_not_held_out)
{
    const ns_entity entities[] = {{{0, 0, 100, 50}, .category = 0},
                                  {{0, 0, 9, 9}, .category = 1},
                                  {{50, 25, 200, 100}, .category = 2}};
    const ns_relation relations[] = {{0, 0, 0, 1}, {0, 1, 0, 1}, {0, 2, 1, 1}, {2, 0, 0, 2}};
    ns_scene scene = {.width = 200,
                      .height = 100,
                      .annotated = {3, .list = entities},
                      .relation_count = 4,
                      .relations = relations};
    ns_view view;
    ns_view_scene(&view, &scene, NS_VIEW_ANNOTATED,
                  (ns_held_out){(bool[]){false, true, false}, (bool[]){false, true}});
    ns_tape tape = test_tape(1, 0);
    ns_scene_batch batch =
        ns_load_scenes(&tape, &view, 1, (ns_feature_sizes){0}, (ns_pruning){9, 9}, false);
    ns_label_scenes(&tape, &batch, &view, 1, &(ns_labelling){2, .unannotated = NS_ABSENT});
    CU_ASSERT_FATAL(batch.layout.entities == 2 && FETCH(int32_t, batch.classes, 2)[1] == 2);

    uint8_t labels[8];
    memset(labels, NS_IGNORED, sizeof labels);
    labels[2] = NS_ABSENT;
    labels[4] = NS_PRESENT;
    CU_ASSERT(memcmp(FETCH(uint8_t, batch.labels, 8), labels, sizeof labels) == 0);
    float half = sqrtf(0.5f);
    float geometry[] = {0.375f, 0.375f,   logf(1.5f),    logf(1.5f), 1.0f / 12,
                        0.25f,  1.0f / 9, 0.375f / half, half,       half};
    ASSERT_NEAR(FETCH(float, batch.pairs->data + NS_GEOMETRY_INPUTS, NS_GEOMETRY_INPUTS), geometry,
                NS_COUNT(geometry), 1e-5);
    ns_tape_free(&tape);
}
