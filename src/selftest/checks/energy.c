/* The kernels of kernels/grounding/energy.h. */
#include "selftest/checks/check.h"
#include "selftest/inputs.h"

enum {
    ROWS = 37,
    VALUES = 7,
    SIZE = 45,
    BUFFER = 50,
    LOGITS = ROWS * VALUES,
    PIXELS = ROWS * SIZE
};

static void check_energy_loss(ns_parity_check *t)
{
    static const int32_t first[] = {0, 4, VALUES};
    ns_energy_loss_args args = {.step = ns_parity_step(t), .concepts = 2, -0.8f, 0.1f};
    args.owners = ns_parity_examples(t, ROWS, ROWS);
    args.first = NS_PARITY_UPLOAD(t, first, 3);
    args.logits = ns_parity_normals(t, LOGITS);
    args.loss = NS_PARITY_BLANK(t, float, ROWS);
    args.grad = NS_PARITY_BLANK(t, float, LOGITS);
    t->backend->energy_loss(t->backend, &args, ROWS, 1);
    ns_parity_keep(t, args.loss, ROWS);
    ns_parity_keep(t, args.grad, LOGITS);
}

static void check_invariance_loss(ns_parity_check *t)
{
    ns_invariance_loss_args args = {ns_parity_step(t), .weight = 0.7f};
    args.owners = ns_parity_examples(t, ROWS, ROWS);
    args.log_q = ns_parity_log_distributions(t, ROWS, VALUES);
    args.augmented_log_q = ns_parity_log_distributions(t, ROWS, VALUES);
    args.loss = NS_PARITY_BLANK(t, float, LOGITS);
    args.grad = NS_PARITY_BLANK(t, float, LOGITS);
    t->backend->invariance_loss(t->backend, &args, ROWS, VALUES);
    ns_parity_keep(t, args.loss, LOGITS);
    ns_parity_keep(t, args.grad, LOGITS);
}

static void check_draw_negatives(ns_parity_check *t)
{
    ns_draw_negatives_args args = {ns_parity_normals(t, (int64_t)BUFFER * SIZE), .size = SIZE,
                                   0.3f};
    args.places = ns_parity_examples(t, ROWS, BUFFER);
    args.keys = ns_parity_keys(t, ROWS);
    args.x = NS_PARITY_BLANK(t, float, PIXELS);
    t->backend->draw_negatives(t->backend, &args, ROWS, SIZE);
    ns_parity_keep(t, args.x, PIXELS);
}

static void check_keep_negatives(ns_parity_check *t)
{
    ns_keep_negatives_args args = {ns_parity_normals(t, PIXELS), .size = SIZE};
    args.places = ns_parity_examples(t, ROWS, BUFFER);
    args.buffer = ns_parity_normals(t, (int64_t)BUFFER * SIZE);
    t->backend->keep_negatives(t->backend, &args, ROWS, SIZE);
    ns_parity_keep_exact(t, args.buffer, sizeof(float[BUFFER][SIZE]));
}

static void check_langevin_step(ns_parity_check *t)
{
    ns_langevin_step_args args = {ns_parity_normals(t, PIXELS), .step_key = 5, 0.3f, 0.1f};
    args.keys = ns_parity_keys(t, ROWS);
    args.x = ns_parity_uniforms(t, PIXELS, 0, 1);
    t->backend->langevin_step(t->backend, &args, ROWS, SIZE);
    ns_parity_keep(t, args.x, PIXELS);
}

const ns_check ns_energy_checks[] = {
    NS_ENTRY_CHECK(energy_loss, NS_ROUNDING),    NS_ENTRY_CHECK(invariance_loss, NS_ROUNDING),
    NS_ENTRY_CHECK(draw_negatives, NS_ROUNDING), NS_ENTRY_CHECK(keep_negatives, NS_EXACT),
    NS_ENTRY_CHECK(langevin_step, NS_ROUNDING),  {0},
};
