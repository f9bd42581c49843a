/* A short NeuroRule training through all phases, against the same on one rank. */
#include "core/log.h"
#include "neurorule/init.h"
#include "neurorule/trainer.h"
#include "selftest/checks/check.h"
#include "selftest/parameters.h"

/* Batches of 5, 5 and 1 leave ranks idle. */
static const char *const settings[] = {
    "data.format=planted", "data.train_scenes=11",    "data.validation_scenes=2",
    "data.test_scenes=0",  "data.planted_features=5", "task=sgcls",
    "model.embedding=3",   "model.hidden=[9]",        "model.dropout=0.25",
    "rules.count=48",      "rules.depth=2",           "rules.detach=false",
    "rules.rate=3",        "phases.perception=0.2",   "phases.refine=0.2",
    "phases.hardened=0.3", "train.epochs=2",          "train.batch=5",
    "train.micro_batch=3", "train.optimizer=sgd",     "train.rate=0.05",
    "train.keep=last",
};

/* A masked logit would set the scale of the errors. */
static const float *unmasked_weights(ns_parity_check *t, const ns_params *params)
{
    float *weights = ns_parity_weights(t, params);
    for (int64_t at = 0; at < params->size; at++)
        weights[at] = weights[at] == NS_MASKED_LOGIT ? 0 : weights[at];
    return weights;
}

static const float *initial_weights(ns_parity_check *t, const ns_neurorule_task *task)
{
    ns_scene_model model = {0};
    ns_model_init(&model, task, t->backend, ns_subkey(task->settings.seed, NS_FOR_SCENE_MODEL));
    const float *weights = unmasked_weights(t, &model.params);
    ns_model_free(&model);
    return weights;
}

static ns_status train(ns_parity_check *t, ns_config *config, ns_neurorule_task *task,
                       ns_scene_model *model, ns_run *run, ns_error *err)
{
    for (int i = 0; i < NS_COUNT(settings); i++)
        NS_TRY(ns_config_set(config, settings[i], err));
    char seed[32];
    snprintf(seed, sizeof seed, "seed=%d", ns_random_below(&t->random, 1000000));
    NS_TRY(ns_config_set(config, seed, err));
    NS_TRY(ns_neurorule_task_load(task, config, true, t->context->host, err));
    ns_job_result result;
    NS_TRY(ns_train_scene_model(model, task, run, &result, err));
    ns_parity_keep_updates(t, &model->params, initial_weights(t, task),
                           unmasked_weights(t, &model->params));
    return NS_OK;
}

static void check_neurorule(ns_parity_check *t)
{
    ns_log_mode mode = ns_log_open(NS_LOG_SILENT);
    ns_config *config = ns_neurorule_config();
    ns_neurorule_task task = {0};
    ns_scene_model model = {0};
    ns_run run;
    ns_error err;
    ns_run_open_scratch(&run, t->context);
    if (train(t, config, &task, &model, &run, &err) != NS_OK) {
        ns_parity_variant(t, "%s", err.message);
        ns_parity_require(t, false);
    }
    ns_run_close(&run);
    ns_model_free(&model);
    ns_neurorule_task_free(&task);
    ns_config_free(config);
    ns_log_open(mode);
}

const ns_check ns_scene_training_checks[] = {
    {.name = "train_neurorule", .run = check_neurorule, .tolerance = NS_ROUNDING},
    {0},
};
