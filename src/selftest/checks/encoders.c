/* The kernels of kernels/nn/augment.h and kernels/grounding/encoders.h, and short trainings of the
 * encoders. */
#include "grounding/egp/encoders/encoders.h"

#include "core/log.h"
#include "selftest/checks/check.h"
#include "selftest/inputs.h"

/* As for the autoencoder in training.c. */
#define ADAM_ROUNDING 1e-3

enum {
    IMAGES = 23,
    HEIGHT = 13,
    WIDTH = 10,
    CHANNELS = 3,
    PIXELS = IMAGES * HEIGHT * WIDTH * CHANNELS,
    DIMS = 7,
    VIEWS = 2 * IMAGES,
    RECORDS = VIEWS * (DIMS + 1),
    FIRST = 10, /* the views of one micro-batch */
    OWN = 18,
    TERMS = VIEWS * OWN
};

static const ns_augmentation ranges = {5, 70, .shift = 3, .zoom = 0.3f, .noise = 0.2f};

static void check_draw_warps(ns_parity_check *t)
{
    ns_draw_warps_args args = {ranges, ns_parity_keys(t, IMAGES), .purpose = 3};
    args.warps = NS_PARITY_BLANK(t, ns_warp, IMAGES);
    t->backend->draw_warps(t->backend, &args, IMAGES, 1);
    for (const ns_warp *warp = args.warps; warp < args.warps + IMAGES; warp++) {
        ns_parity_keep(t, (const float *)warp, offsetof(ns_warp, noise_key) / sizeof(float));
        ns_parity_keep_exact(t, &warp->noise_key, sizeof warp->noise_key);
    }
}

/* These warps reach past every border. */
static ns_warp draw_warp(ns_parity_check *t)
{
    ns_warp warp = {.cosine = ns_random_normal(&t->random)};
    warp.sine = ns_random_normal(&t->random);
    warp.down = 3 * ns_random_normal(&t->random);
    warp.across = 3 * ns_random_normal(&t->random);
    warp.noise_key = ns_random_next(&t->random);
    return warp;
}

static void check_warp_images(ns_parity_check *t)
{
    ns_warp *warps = NS_PARITY_ZEROS(t, ns_warp, IMAGES);
    for (int i = 0; i < IMAGES; i++)
        warps[i] = draw_warp(t);
    ns_warp_images_args args = {.height = HEIGHT, WIDTH, CHANNELS, ranges.noise};
    args.x = ns_parity_uniforms(t, PIXELS, 0, 1);
    args.warps = NS_PARITY_UPLOAD(t, warps, IMAGES);
    args.y = NS_PARITY_BLANK(t, float, PIXELS);
    t->backend->warp_images(t->backend, &args, (int64_t)IMAGES * HEIGHT, WIDTH * CHANNELS);
    ns_parity_keep(t, args.y, PIXELS);
}

static void check_copy_images(ns_parity_check *t)
{
    ns_image_copy *copies = NS_PARITY_ZEROS(t, ns_image_copy, IMAGES);
    for (int i = 0; i < IMAGES; i++) {
        copies[i] = (ns_image_copy){draw_warp(t), .elastic = (float)(i % 3),
                                    .noise = 0.2f * (float)(i % 2)};
        copies[i].skew = ns_random_normal(&t->random);
    }
    ns_copy_images_args args = {.height = HEIGHT, WIDTH, CHANNELS};
    args.x = ns_parity_uniforms(t, PIXELS, 0, 1);
    args.copies = NS_PARITY_UPLOAD(t, copies, IMAGES);
    args.y = NS_PARITY_BLANK(t, float, PIXELS);
    t->backend->copy_images(t->backend, &args, (int64_t)IMAGES * HEIGHT, WIDTH * CHANNELS);
    ns_parity_keep(t, args.y, PIXELS);
}

static void check_recolour(ns_parity_check *t)
{
    ns_recolour_args args = {ns_parity_uniforms(t, PIXELS, 0, 1), .purpose = 3, CHANNELS,
                             HEIGHT * WIDTH};
    args.keys = ns_parity_keys(t, IMAGES);
    args.y = NS_PARITY_BLANK(t, float, PIXELS);
    t->backend->recolour(t->backend, &args, (int64_t)IMAGES * CHANNELS, HEIGHT * WIDTH);
    ns_parity_keep(t, args.y, PIXELS);
}

static void check_scale(ns_parity_check *t)
{
    ns_scale_args args = {-0.3f, ns_parity_normals(t, TERMS)};
    t->backend->scale(t->backend, &args, VIEWS, OWN);
    ns_parity_keep(t, args.x, TERMS);
}

static void check_contrast_pack(ns_parity_check *t)
{
    ns_contrast_pack_args args = {DIMS, .examples = ns_parity_examples(t, IMAGES, IMAGES)};
    args.z = ns_parity_normals(t, (int64_t)VIEWS * DIMS);
    args.records = NS_PARITY_BLANK(t, float, RECORDS);
    t->backend->contrast_pack(t->backend, &args, VIEWS, DIMS + 1);
    ns_parity_keep_exact(t, args.records, sizeof(float[RECORDS]));
}

/* The kernels read only a record's last number, which is 0 for every seventh image. */
static ns_contrast_terms_args draw_terms(ns_parity_check *t)
{
    float *records = NS_PARITY_ZEROS(t, float, RECORDS);
    for (int view = 0; view < VIEWS; view++)
        records[view * (DIMS + 1) + DIMS] = (float)(view / 2 % 7 != 0);
    ns_contrast_terms_args args = {DIMS, FIRST, 0.4f,
                                   .records = NS_PARITY_UPLOAD(t, records, RECORDS)};
    args.terms = ns_parity_uniforms(t, TERMS, 0.1f, 2);
    return args;
}

static void check_contrast_terms(ns_parity_check *t)
{
    ns_contrast_terms_args args = draw_terms(t);
    t->backend->contrast_terms(t->backend, &args, VIEWS, OWN);
    ns_parity_keep(t, args.terms, TERMS);
}

static void check_contrast_slopes(ns_parity_check *t)
{
    ns_contrast_slopes_args args = draw_terms(t);
    args.step = ns_parity_step(t);
    args.totals = ns_parity_uniforms(t, VIEWS, 2, 9);
    args.loss = NS_PARITY_BLANK(t, float, OWN);
    t->backend->contrast_slopes(t->backend, &args, VIEWS, OWN);
    ns_parity_keep(t, args.terms, TERMS);
    ns_parity_keep(t, args.loss, OWN);
}

/* Batches of 11, 11 and 1, in micro-batches of 4. The reference trains on one rank. */
static void try_encoder(ns_parity_check *t, ns_encoder_id id, int heads)
{
    ns_image_set images = {IMAGES, HEIGHT, WIDTH, CHANNELS,
                           .pixels = NS_PARITY_ZEROS(t, uint8_t, PIXELS)};
    for (int at = 0; at < PIXELS; at++)
        images.pixels[at] = (uint8_t)ns_random_below(&t->random, 256);
    ns_encoder_settings settings = {
        .job = ns_encoders[id].job,
        .channels = &(ns_int_table){1, 2, .values = (int32_t[]){6, 16}},
        .dims = DIMS,
        .heads = heads,
        .lr = 0.002f,
        .loop = {.epochs = 1, .batch = 11, .micro_batch = 4, .lr_decay = 1},
        .key = ns_random_next(&t->random),
        .cutout = 9,
        .views = ranges,
        .temperature = 0.5f,
        .loss = NS_LOSS_BOTH,
        .recolour = true,
        .adversary_weight = 0.1f,
        .adversary_lr = 0.001f};
    ns_log_mode mode = ns_log_open(NS_LOG_SILENT);
    ns_run run;
    ns_encoding encoding;
    ns_error err = {""};
    ns_run_open_scratch(&run, t->context);
    ns_status status = ns_encoders[id].run(&run, &images, &settings, &encoding, &err);
    ns_parity_variant(t, "%s %s", ns_encoders[id].name, err.message);
    ns_parity_require(t, status == NS_OK);
    if (status == NS_OK)
        ns_parity_keep_vectors(t, &encoding.embeddings);
    ns_image_set_free(&encoding.embeddings);
    ns_run_close(&run);
    ns_log_open(mode);
}

static void check_simclr(ns_parity_check *t)
{
    try_encoder(t, NS_ENCODER_SIMCLR, 1);
}

static void check_split(ns_parity_check *t)
{
    try_encoder(t, NS_ENCODER_SPLIT, 3);
}

static void check_colour_shape(ns_parity_check *t)
{
    try_encoder(t, NS_ENCODER_COLOUR, 1);
    try_encoder(t, NS_ENCODER_SHAPE, 1);
}

const ns_check ns_encoder_checks[] = {
    NS_ENTRY_CHECK(draw_warps, NS_ROUNDING),
    NS_NAMED_CHECK("warp_pictures", warp_images, check_warp_images, NS_ROUNDING),
    NS_ENTRY_CHECK(copy_images, NS_ROUNDING),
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
