/* The kernels of kernels/nn/augment.h and kernels/grounding/encoders.h, and short trainings of the
 * encoders. */
#include "grounding/egp/encoders/encoders.h"

#include "core/log.h"
#include "selftest/inputs.h"
#include "selftest/selftest.h"

/* As for the autoencoder in training.c. */
#define ADAM_ROUNDING 1e-3

enum {
    PICTURES = 23,
    HEIGHT = 13,
    WIDTH = 10,
    CHANNELS = 3,
    PIXELS = PICTURES * HEIGHT * WIDTH * CHANNELS,
    DIMS = 7,
    VIEWS = 2 * PICTURES,
    RECORDS = VIEWS * (DIMS + 1),
    FIRST = 10, /* the views of one micro-batch */
    OWN = 18,
    TERMS = VIEWS * OWN
};

static const ns_augmentation ranges = {5, 70, .shift = 3, .zoom = 0.3f, .noise = 0.2f};

static void check_draw_warps(ns_trial *t)
{
    ns_draw_warps_args args = {ranges, ns_trial_keys(t, PICTURES), .purpose = 3};
    args.warps = NS_TRIAL_BLANK(t, ns_warp, PICTURES);
    t->backend->draw_warps(t->backend, &args, PICTURES, 1);
    for (const ns_warp *warp = args.warps; warp < args.warps + PICTURES; warp++) {
        ns_trial_keep(t, (const float *)warp, offsetof(ns_warp, noise_key) / sizeof(float));
        ns_trial_keep_exact(t, &warp->noise_key, sizeof warp->noise_key);
    }
}

/* These warps reach past every border. */
static void check_warp_pictures(ns_trial *t)
{
    ns_warp *warps = NS_TRIAL_ZEROS(t, ns_warp, PICTURES);
    for (ns_warp *warp = warps; warp < warps + PICTURES; warp++) {
        warp->cosine = ns_random_normal(&t->random);
        warp->sine = ns_random_normal(&t->random);
        warp->down = 3 * ns_random_normal(&t->random);
        warp->across = 3 * ns_random_normal(&t->random);
        warp->noise_key = ns_random_next(&t->random);
    }
    ns_warp_pictures_args args = {.height = HEIGHT, WIDTH, CHANNELS, ranges.noise};
    args.x = ns_trial_uniforms(t, PIXELS, 0, 1);
    args.warps = NS_TRIAL_UPLOAD(t, warps, PICTURES);
    args.y = NS_TRIAL_BLANK(t, float, PIXELS);
    t->backend->warp_pictures(t->backend, &args, (int64_t)PICTURES * HEIGHT, WIDTH * CHANNELS);
    ns_trial_keep(t, args.y, PIXELS);
}

static void check_recolour(ns_trial *t)
{
    ns_recolour_args args = {ns_trial_uniforms(t, PIXELS, 0, 1), .purpose = 3, CHANNELS,
                             HEIGHT * WIDTH};
    args.keys = ns_trial_keys(t, PICTURES);
    args.y = NS_TRIAL_BLANK(t, float, PIXELS);
    t->backend->recolour(t->backend, &args, (int64_t)PICTURES * CHANNELS, HEIGHT * WIDTH);
    ns_trial_keep(t, args.y, PIXELS);
}

static void check_scale(ns_trial *t)
{
    ns_scale_args args = {-0.3f, ns_trial_normals(t, TERMS)};
    t->backend->scale(t->backend, &args, VIEWS, OWN);
    ns_trial_keep(t, args.x, TERMS);
}

static void check_contrast_pack(ns_trial *t)
{
    ns_contrast_pack_args args = {DIMS, .examples = ns_trial_examples(t, PICTURES, PICTURES)};
    args.z = ns_trial_normals(t, (int64_t)VIEWS * DIMS);
    args.records = NS_TRIAL_BLANK(t, float, RECORDS);
    t->backend->contrast_pack(t->backend, &args, VIEWS, DIMS + 1);
    ns_trial_keep_exact(t, args.records, sizeof(float[RECORDS]));
}

/* The kernels read only a record's last number, which is 0 for every seventh picture. */
static ns_contrast_terms_args draw_terms(ns_trial *t)
{
    float *records = NS_TRIAL_ZEROS(t, float, RECORDS);
    for (int view = 0; view < VIEWS; view++)
        records[view * (DIMS + 1) + DIMS] = (float)(view / 2 % 7 != 0);
    ns_contrast_terms_args args = {DIMS, FIRST, 0.4f,
                                   .records = NS_TRIAL_UPLOAD(t, records, RECORDS)};
    args.terms = ns_trial_uniforms(t, TERMS, 0.1f, 2);
    return args;
}

static void check_contrast_terms(ns_trial *t)
{
    ns_contrast_terms_args args = draw_terms(t);
    t->backend->contrast_terms(t->backend, &args, VIEWS, OWN);
    ns_trial_keep(t, args.terms, TERMS);
}

static void check_contrast_slopes(ns_trial *t)
{
    ns_contrast_slopes_args args = draw_terms(t);
    args.step = ns_trial_step(t);
    args.totals = ns_trial_uniforms(t, VIEWS, 2, 9);
    args.loss = NS_TRIAL_BLANK(t, float, OWN);
    t->backend->contrast_slopes(t->backend, &args, VIEWS, OWN);
    ns_trial_keep(t, args.terms, TERMS);
    ns_trial_keep(t, args.loss, OWN);
}

/* Batches of 11, 11 and 1, in micro-batches of 4. The reference trains on one rank. */
static void try_encoder(ns_trial *t, ns_encoder_id id, int heads)
{
    ns_pictures pictures = {PICTURES, HEIGHT, WIDTH, CHANNELS,
                            .pixels = NS_TRIAL_ZEROS(t, uint8_t, PIXELS)};
    for (int at = 0; at < PIXELS; at++)
        pictures.pixels[at] = (uint8_t)ns_random_below(&t->random, 256);
    ns_encoder_settings settings = {
        .job = ns_encoders[id].job,
        .channels = &(ns_int_table){1, 2, .values = (int32_t[]){6, 16}},
        .dims = DIMS,
        .heads = heads,
        .rate = 0.002f,
        .loop = {.epochs = 1, .batch = 11, .micro_batch = 4, .rate_decay = 1},
        .key = ns_random_next(&t->random),
        .cutout = 9,
        .views = ranges,
        .temperature = 0.5f,
        .loss = NS_LOSS_BOTH,
        .recolour = true,
        .adversary_weight = 0.1f,
        .adversary_rate = 0.001f};
    ns_log_mode mode = ns_log_open(NS_LOG_SILENT);
    ns_run run;
    ns_encoding encoding;
    ns_error err = {""};
    ns_run_open_scratch(&run, t->context);
    ns_status status = ns_encoders[id].run(&run, &pictures, &settings, &encoding, &err);
    ns_trial_variant(t, "%s %s", ns_encoders[id].name, err.message);
    ns_trial_require(t, status == NS_OK);
    if (status == NS_OK)
        ns_trial_keep_host(t, encoding.embeddings, (int64_t)PICTURES * heads * DIMS);
    free(encoding.embeddings);
    ns_run_close(&run);
    ns_log_open(mode);
}

static void check_simclr(ns_trial *t)
{
    try_encoder(t, NS_ENCODER_SIMCLR, 1);
}

static void check_split(ns_trial *t)
{
    try_encoder(t, NS_ENCODER_SPLIT, 3);
}

static void check_colour_shape(ns_trial *t)
{
    try_encoder(t, NS_ENCODER_COLOUR, 1);
    try_encoder(t, NS_ENCODER_SHAPE, 1);
}

const ns_check ns_encoder_checks[] = {
    NS_ENTRY_CHECK(draw_warps, NS_ROUNDING),
    NS_ENTRY_CHECK(warp_pictures, NS_ROUNDING),
    NS_ENTRY_CHECK(recolour, NS_ROUNDING),
    NS_ENTRY_CHECK(scale, NS_ROUNDING),
    NS_ENTRY_CHECK(contrast_pack, NS_EXACT),
    NS_ENTRY_CHECK(contrast_terms, NS_ROUNDING),
    NS_ENTRY_CHECK(contrast_slopes, NS_ROUNDING),
    {.name = "train_simclr", .run = check_simclr, .tolerance = ADAM_ROUNDING},
    {.name = "train_split", .run = check_split, .tolerance = ADAM_ROUNDING},
    {.name = "train_colour_shape", .run = check_colour_shape, .tolerance = ADAM_ROUNDING},
    {0},
};
