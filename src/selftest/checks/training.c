/* Short trainings through the real code. The reference runs each on one rank, so these also show
 * that the result does not depend on the number of ranks. */
#include "core/log.h"
#include "grounding/egp/encoders/autoencoder.h"
#include "selftest/checks/check.h"
#include "selftest/parameters.h"
#include "selftest/synthetic.h"

/* Adam divides a gradient by its own size, so a weight whose gradient is mostly rounding still
 * takes a full step, either way. */
#define ADAM_ROUNDING 1e-3

/* Batches of 11, 11 and 1: most numbers of ranks leave padding, and the last leaves ranks idle. */
static const ns_synthetic_size task_size = {
    .examples = 23, .height = 13, .width = 10, .channels = 3};

static const char *const shared_settings[] = {
    "model.channels=[6, 16]",
    "model.hidden=[19]",
    "model.dropout=0.25",
    "train.shift=1",
    "train.batch=11",
    "train.epochs=4",
    "train.optimizer=sgd",
    "train.rate=0.05",
    "train.momentum=0.5",
    "train.weight_decay=0.01",
    NULL,
};

typedef ns_status training(ns_parity_check *, ns_synthetic *, ns_run *, ns_error *);

static ns_status learn(ns_parity_check *t, const ns_trainer_args *args, ns_run *run, ns_error *err)
{
    const ns_params *params = &args->classifier->net.params;
    const float *before = ns_parity_weights(t, params);
    ns_job_result result;
    NS_TRY(ns_train_classifier(args, run, &result, err));
    ns_parity_keep_updates(t, params, before, ns_parity_weights(t, params));
    return NS_OK;
}

static ns_status learn_cold(ns_parity_check *t, ns_synthetic *made, ns_run *run, ns_error *err)
{
    ns_trainer_args args = ns_synthetic_trainer_args(made);
    return learn(t, &args, run, err);
}

static ns_status learn_warm(ns_parity_check *t, ns_synthetic *made, ns_run *run, ns_error *err)
{
    ns_trainer_args args = ns_synthetic_trainer_args(made);
    args.pseudo_labels = made->assignments;
    args.warm_start = made->task.settings.egp.warm_start;
    return learn(t, &args, run, err);
}

static ns_status autoencode(ns_parity_check *t, ns_synthetic *made, ns_run *run, ns_error *err)
{
    const ns_image_set *images = &made->task.dataset.splits[NS_TRAIN].images;
    ns_encoder_settings settings = ns_synthetic_proxy_settings(made).encoder;
    ns_encoding encoding;
    NS_TRY(ns_autoencode(run, images, &settings, &encoding, err));
    ns_parity_variant(t, "embeddings");
    ns_parity_keep_vectors(t, &encoding.embeddings);
    ns_image_set_free(&encoding.embeddings);
    return NS_OK;
}

static ns_status set_all(ns_config *config, const char *const *settings, ns_error *err)
{
    for (; *settings; settings++)
        NS_TRY(ns_config_set(config, *settings, err));
    return NS_OK;
}

static ns_status prepare(ns_parity_check *t, ns_synthetic *made, ns_config *config,
                         const char *const *settings, ns_synthetic_size size, ns_error *err)
{
    NS_TRY(ns_synthetic_preset(config, err));
    NS_TRY(set_all(config, shared_settings, err));
    NS_TRY(set_all(config, settings, err));
    return ns_synthetic_make(made, config, size, t->backend, &t->random, err);
}

static void try_training(ns_parity_check *t, training *train, const char *const *settings,
                         ns_synthetic_size size)
{
    ns_log_mode mode = ns_log_open(NS_LOG_SILENT);
    ns_config *config = ns_grounding_config();
    ns_synthetic made = {0};
    ns_run run;
    ns_error err;
    ns_run_open_scratch(&run, t->context);
    if (prepare(t, &made, config, settings, size, &err) != NS_OK ||
        train(t, &made, &run, &err) != NS_OK) {
        ns_parity_variant(t, "%s", err.message);
        ns_parity_require(t, false);
    }
    ns_run_close(&run);
    ns_synthetic_free(&made);
    ns_config_free(config);
    ns_log_open(mode);
}

static void check_softensg(ns_parity_check *t)
{
    static const char *const settings[] = {"method.name=softensg", "egp.mode=direct", NULL};
    try_training(t, learn_warm, settings, task_size);
}

static void check_semantic(ns_parity_check *t)
{
    static const char *const settings[] = {"method.name=semantic", "egp.mode=pm",
                                           "train.micro_batch=2", "model.activation=tanh", NULL};
    try_training(t, learn_cold, settings, task_size);
}

/* Two concepts, and a varying number of objects. */
#define OWN_TASK                                                                           \
    "knowledge={ objects = 4; fewest_objects = 1; concepts = { digit = 3; sign = 2; }; }", \
        "knowledge.label=sum(digit[i] * (2 * sign[i] - 1) for i in objects)"

static void check_a2g(ns_parity_check *t)
{
    static const char *const settings[] = {OWN_TASK,
                                           "method.name=a2g",
                                           "egp.mode=sampling",
                                           "method.a2g={ chains = 2; steps = 3; alpha = 0.5; }",
                                           "train.epochs=2",
                                           NULL};
    try_training(t, learn_cold, settings, task_size);
}

static void check_nesydm(ns_parity_check *t)
{
    static const char *const settings[] = {
        OWN_TASK,
        "method.name=nesydm",
        "egp.mode=sampling",
        "method.nesydm={ candidates = 4; samples = 8; }",
        "train={ epochs = 3; optimizer = \"radam\"; rate = 0.01; micro_batch = 3; }",
        NULL};
    try_training(t, learn_cold, settings, task_size);
}

static void check_vael(ns_parity_check *t)
{
    static const char *const joined[] = {"method.name=vael",
                                         "method.vael={ channels = [6, 16]; joined = true; }",
                                         "train.epochs=2", NULL};
    static const char *const apart[] = {OWN_TASK, "method.name=vael", "method.vael.channels=[6]",
                                        "train={ epochs = 2; micro_batch = 4; }", NULL};
    try_training(t, learn_cold, joined, task_size);
    try_training(t, learn_cold, apart, task_size);
}

static void check_gedi(ns_parity_check *t)
{
    static const char *const settings[] = {OWN_TASK, "method.name=gedi",
                                           "method.gedi={ buffer = 60; steps = 2; }",
                                           "train={ epochs = 1; micro_batch = 4; }", NULL};
    try_training(t, learn_cold, settings, task_size);
}

static void check_decoder(ns_parity_check *t)
{
    static const char *const settings[] = {"method.name=decoder",
                                           "method.decoder={ channels = [6, 16]; weight = 20; }",
                                           "model.pool=true", "train.epochs=2", NULL};
    try_training(t, learn_cold, settings, task_size);
}

/* Two labelled images leave some value to a free prototype. */
static void check_protonesy(ns_parity_check *t)
{
    static const char *const settings[] = {
        OWN_TASK, "method.name=protonesy",
        "method.protonesy={ channels = 5; pool = 5; support = 4; episodes = 1; shots = 2; }",
        "train={ epochs = 1; rate = 0.005; }", NULL};
    ns_synthetic_size size = task_size;
    for (size.given = 2; size.given < 20; size.given += 10)
        try_training(t, learn_cold, settings, size);
}

/* With concept labels, on images and on feature vectors. */
static void check_own_task(ns_parity_check *t)
{
    static const char *const settings[] = {OWN_TASK, "method.name=semantic", "train.micro_batch=4",
                                           NULL};
    ns_synthetic_size size = task_size;
    size.given = 19;
    try_training(t, learn_warm, settings, size);
    try_training(t, learn_warm, settings, (ns_synthetic_size){23, 1, 1, 21, true, 2});
}

static void check_autoencoder(ns_parity_check *t)
{
    static const char *const settings[] = {"egp.proxy.channels=[6, 16]", "egp.proxy.dims=7",
                                           "egp.proxy.batch=17", "egp.proxy.epochs=2", NULL};
    try_training(t, autoencode, settings, task_size);
}

const ns_check ns_training_checks[] = {
    {.name = "train_softensg", .run = check_softensg, .tolerance = NS_ROUNDING},
    {.name = "train_semantic", .run = check_semantic, .tolerance = NS_ROUNDING},
    {.name = "train_a2g", .run = check_a2g, .tolerance = NS_ROUNDING},
    {.name = "train_nesydm", .run = check_nesydm, .tolerance = NS_ROUNDING},
    {.name = "train_vael", .run = check_vael, .tolerance = NS_ROUNDING},
    {.name = "train_gedi", .run = check_gedi, .tolerance = NS_ROUNDING},
    {.name = "train_decoder", .run = check_decoder, .tolerance = NS_ROUNDING},
    {.name = "train_protonesy", .run = check_protonesy, .tolerance = NS_ROUNDING},
    {.name = "train_own_task", .run = check_own_task, .tolerance = NS_ROUNDING},
    {.name = "train_autoencoder", .run = check_autoencoder, .tolerance = ADAM_ROUNDING},
    {0},
};
