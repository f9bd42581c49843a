/* The three stages of the pair term (kernels/grounding/egp.h). */
#include "selftest/inputs.h"
#include "selftest/selftest.h"
#include "selftest/synthetic.h"

#define INSTANCES 67
#define SYMBOLS 7
#define CLUSTERS 5
#define RECORD (SYMBOLS + CLUSTERS + 1)

static bool is_padding(int record)
{
    return record % 11 == 4;
}

/* Every third r is certain, so that s meets both of its clamps. */
static const float *draw_records(ns_trial *t, int count, int symbols, int clusters)
{
    int size = symbols + clusters + 1, floats = count * size;
    float *records = NS_TRIAL_ZEROS(t, float, floats);
    for (int i = 0; i < count; i++) {
        float *q = records + (int64_t)i * size, *r = q + symbols;
        if (is_padding(i))
            continue;
        ns_random_distributions(&t->random, 1, q, 1, symbols, size);
        if (i % 3 == 0)
            r[ns_random_below(&t->random, clusters)] = 1;
        else
            ns_random_distributions(&t->random, 1.5f, r, 1, clusters, size);
        r[clusters] = 1;
    }
    return NS_TRIAL_UPLOAD(t, records, floats);
}

static void check_pair_pack(ns_trial *t)
{
    const int pictures = 90, cells = INSTANCES * RECORD;
    ns_pair_pack_args args = {.symbols = SYMBOLS, .clusters = CLUSTERS};
    args.pictures = ns_trial_examples(t, INSTANCES, pictures);
    args.log_q = ns_trial_log_distributions(t, INSTANCES, SYMBOLS);
    args.responsibilities = ns_trial_uniforms(t, (int64_t)pictures * CLUSTERS, 0, 1);
    args.records = NS_TRIAL_BLANK(t, float, cells);
    t->backend->pair_pack(t->backend, &args, INSTANCES, RECORD);
    ns_trial_keep(t, args.records, cells);
}

static void try_pair_sums(ns_trial *t, ns_pair_sums_args a)
{
    ns_trial_variant(t, "%s, %d + %d values, %d rows from %d of %d",
                     a.mode == NS_PAIR_PM ? "pm" : "direct", a.symbols, a.clusters, a.rows,
                     a.first_row, a.count);
    int grads = a.rows * a.symbols;
    a.prior_logit = -1.2f;
    a.records = draw_records(t, a.count, a.symbols, a.clusters);
    a.loss = NS_TRIAL_BLANK(t, float, a.rows);
    a.grad = NS_TRIAL_BLANK(t, float, grads);
    t->backend->pair_sums(t->backend, &a);
    float *loss = ns_trial_keep(t, a.loss, a.rows), *grad = ns_trial_keep(t, a.grad, grads);

    /* As in pair_finish, a padding row's sums need only be finite. They would dwarf the others. */
    for (int row = 0; row < a.rows; row++) {
        float used = !is_padding(a.first_row + row);
        loss[row] *= used;
        for (int v = 0; v < a.symbols; v++)
            grad[row * a.symbols + v] *= used;
    }
}

static void check_pair_sums(ns_trial *t)
{
    static const ns_pair_sums_args shapes[] = {
        {.symbols = 5, .clusters = 5, .count = 331, .first_row = 0, .rows = 331},
        {.symbols = 10, .clusters = 7, .count = 557, .first_row = 401, .rows = 139},
        {.symbols = 2, .clusters = 2, .count = 19, .first_row = 11, .rows = 8},
        {.symbols = 37, .clusters = 20, .count = 150, .first_row = 75, .rows = 75},
        {.symbols = 256, .clusters = 256, .count = 41, .first_row = 13, .rows = 19},
    };
    for (int i = 0; i < 2 * NS_COUNT(shapes); i++) {
        ns_pair_sums_args args = shapes[i / 2];
        args.mode = i % 2 ? NS_PAIR_PM : NS_PAIR_DIRECT;
        try_pair_sums(t, args);
    }
}

static void check_pair_finish(ns_trial *t)
{
    const int grads = INSTANCES * SYMBOLS;
    ns_pair_finish_args args = {.step = ns_trial_step(t), .record_size = RECORD};
    args.records = draw_records(t, INSTANCES, SYMBOLS, CLUSTERS);
    args.loss = ns_trial_normals(t, INSTANCES);
    args.grad = ns_trial_normals(t, grads);
    t->backend->pair_finish(t->backend, &args, INSTANCES, SYMBOLS);
    ns_trial_keep(t, args.loss, INSTANCES);
    ns_trial_keep(t, args.grad, grads);
}

const ns_check ns_pair_checks[] = {
    NS_ENTRY_CHECK(pair_pack, NS_ROUNDING),
    NS_ENTRY_CHECK(pair_sums, NS_ROUNDING),
    NS_ENTRY_CHECK(pair_finish, NS_ROUNDING),
    {0},
};
