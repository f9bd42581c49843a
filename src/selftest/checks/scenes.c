/* The kernels of kernels/neurorule/scenes.h, through the ops that launch them. */
#include "neurorule/scene_ops.h"
#include "selftest/checks/check.h"
#include "selftest/inputs.h"

#define WIDTH 11

static const int32_t entities[] = {7, 1, 0, 12, 3};

typedef struct {
    ns_parity_check *parity;
    ns_tape tape;
    ns_scene_layout layout;
} fixture;

static fixture begin(ns_parity_check *t)
{
    fixture f = {
        t, .tape = ns_tape_new(t->backend, ns_parity_step(t), ns_parity_normals(t, NS_METERS))};
    ns_tape_restart(&f.tape, NS_TAPE_TRAIN);
    f.layout = ns_lay_out_scenes(&f.tape, entities, NS_COUNT(entities));
    return f;
}

static ns_tensor leaf(const fixture *f, int64_t rows, int columns)
{
    ns_tensor x = {{2, {rows, columns}},
                   .data = ns_parity_normals(f->parity, rows * columns),
                   .needs_grad = true};
    x.grad = ns_parity_normals(f->parity, rows * columns);
    return x;
}

/* Keeps the output, if there is one, and the gradients that a random one behind it leads to. */
static void finish(fixture *f, ns_tensor *output, const ns_tensor *leaves, int count)
{
    if (output) {
        ns_parity_keep(f->parity, output->data, ns_shape_count(output->shape));
        output->grad = ns_parity_normals(f->parity, ns_shape_count(output->shape));
    }
    ns_tape_backward(&f->tape);
    for (int i = 0; i < count; i++)
        ns_parity_keep(f->parity, leaves[i].grad, ns_shape_count(leaves[i].shape));
    ns_parity_keep(f->parity, f->tape.meters, NS_METERS);
    ns_tape_free(&f->tape);
}

static const uint8_t *draw_labels(const fixture *f)
{
    int64_t count = (int64_t)f->layout.pairs * WIDTH;
    uint8_t *labels = NS_PARITY_ZEROS(f->parity, uint8_t, count);
    for (int64_t at = 0; at < count; at++) {
        int draw = ns_random_below(&f->parity->random, 40);
        labels[at] = draw <= NS_IGNORED ? (uint8_t)draw : NS_ABSENT;
    }
    return NS_PARITY_UPLOAD(f->parity, labels, count);
}

static void check_classes(ns_parity_check *t)
{
    fixture f = begin(t);
    int count = f.layout.entities;
    int32_t *labels = NS_PARITY_ZEROS(t, int32_t, count);
    for (int x = 0; x < count; x++)
        labels[x] = ns_random_below(&t->random, WIDTH + 1) + NS_PADDING;
    labels = NS_PARITY_UPLOAD(t, labels, count);
    ns_tensor log_q = leaf(&f, count, WIDTH);
    ns_parity_keep(t, ns_class_table(&f.tape, &f.layout, WIDTH, labels, NULL)->data,
                   (int64_t)count * (WIDTH + 1));
    ns_class_loss(&f.tape, &log_q, labels);
    finish(&f, ns_class_table(&f.tape, &f.layout, WIDTH, NULL, &log_q), &log_q, 1);
}

static void check_join(ns_parity_check *t)
{
    fixture f = begin(t);
    ns_tensor features = leaf(&f, f.layout.entities, WIDTH), inputs = leaf(&f, f.layout.pairs, 3);
    finish(&f, ns_join_pairs(&f.tape, &f.layout, &features, &inputs), &features, 1);
}

/* Whole logits tie often. */
static void check_truth(ns_parity_check *t)
{
    for (int variant = 0; variant < 3; variant++) {
        ns_parity_variant(t, "%s",
                          (const char *[]){"all pairs", "pruned", "pruned, with labels"}[variant]);
        fixture f = begin(t);
        ns_tensor logits = leaf(&f, f.layout.pairs, WIDTH);
        logits.data = ns_parity_whole_numbers(t, ns_shape_count(logits.shape), -9, 4);
        finish(&f,
               ns_predicate_truth(&f.tape, &f.layout, &logits, variant ? 20 : 0,
                                  variant == 2 ? draw_labels(&f) : NULL),
               &logits, 1);
    }
}

static void try_loss(ns_parity_check *t, bool choice)
{
    fixture f = begin(t);
    ns_tensor logits = leaf(&f, f.layout.pairs, WIDTH);
    logits.data = ns_parity_uniforms(t, ns_shape_count(logits.shape), -30, 30);
    ns_relation_targets targets = {.labels = draw_labels(&f)};
    targets.weights = ns_parity_uniforms(t, WIDTH, 1, 10);
    targets.pair_weights = ns_parity_uniforms(t, f.layout.pairs, 0.1f, 1);
    if (choice)
        ns_choice_loss(&f.tape, &logits, targets, 2);
    else
        ns_relation_loss(&f.tape, &logits, targets);
    finish(&f, NULL, &logits, 1);
}

static void check_relation_loss(ns_parity_check *t)
{
    try_loss(t, false);
}

static void check_choice_loss(ns_parity_check *t)
{
    try_loss(t, true);
}

static void check_fusion(ns_parity_check *t)
{
    fixture f = begin(t);
    ns_tensor leaves[3];
    for (int i = 0; i < NS_COUNT(leaves); i++)
        leaves[i] = leaf(&f, i < 2 ? f.layout.pairs : 3, WIDTH);
    finish(&f, ns_fuse(&f.tape, &leaves[0], &leaves[1], &leaves[2]), leaves, NS_COUNT(leaves));
}

const ns_check ns_scene_checks[] = {
    NS_SHARED_CHECK(class_table, check_classes),
    NS_SHARED_CHECK(class_loss, check_classes),
    NS_SHARED_CHECK(join_pairs, check_join),
    NS_SHARED_CHECK(join_pairs_grad, check_join),
    NS_SHARED_CHECK(predicate_truth, check_truth),
    NS_SHARED_CHECK(pair_strength, check_truth),
    NS_SHARED_CHECK(prune_pairs, check_truth),
    NS_SHARED_CHECK(relation_loss, check_relation_loss),
    NS_SHARED_CHECK(choice_loss, check_choice_loss),
    NS_SHARED_CHECK(fuse, check_fusion),
    NS_SHARED_CHECK(fuse_grad, check_fusion),
    {0},
};
