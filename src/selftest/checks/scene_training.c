/* A short NeuroRule training through all phases, against the same on one rank. */
#include "core/log.h"
#include "neurorule/trainer.h"
#include "selftest/checks/check.h"

/* Batches of 5, 5 and 1 leave ranks idle. */
static const char *const settings[] = {
    "data.format=planted", "data.train_scenes=11",    "data.validation_scenes=2",
    "data.test_scenes=0",  "data.planted_features=5", "task=sgcls",
    "model.embedding=3",   "model.hidden=[9]",        "model.dropout=0.25",
    "rules.count=48",      "rules.depth=2",           "rules.detach=false",
    "rules.rate=0.3",      "phases.perception=0.2",   "phases.refine=0.2",
    "phases.hardened=0.3", "train.epochs=2",          "train.batch=5",
    "train.micro_batch=3", "train.optimizer=sgd",     "train.rate=0.05",
    "train.keep=last",
};

static ns_status train(ns_parity_check *t, ns_config *config, ns_neurorule_task *task,
                       ns_scene_model *model, ns_run *run, ns_error *err)
{
    for (int i = 0; i < NS_COUNT(settings); i++)
        NS_TRY(ns_config_set(config, settings[i], err));
    NS_TRY(ns_neurorule_task_load(task, config, t->context->host, err));
    ns_job_result result;
    NS_TRY(ns_train_scene_model(model, task, run, &result, err));
    const ns_params *params = &model->params;
    for (const ns_param *param = params->list; param < params->list + params->count; param++) {
        ns_parity_variant(t, "%s", param->name);
        int64_t count = ns_shape_count(param->tensor.shape);
        float *values = ns_parity_keep(t, param->tensor.data, count);
        /* Errors are relative to the largest value. */
        for (int64_t at = 0; at < count; at++)
            values[at] = values[at] == NS_MASKED_LOGIT ? 0 : values[at];
    }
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
