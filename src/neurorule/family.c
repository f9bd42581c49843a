#include "neurorule/family.h"

#include "core/memory.h"
#include "core/random.h"
#include "neurorule/inference/predictor.h"
#include "neurorule/key_use.h"
#include "neurorule/output/data_report.h"
#include "neurorule/output/summary.h"
#include "neurorule/run_sizes.h"
#include "neurorule/trainer.h"

typedef struct {
    ns_neurorule_task task;
    ns_scene_model trained;
    ns_job_result training;
    ns_scene_predictor predictor;
    ns_scene_outcome outcome;
} neurorule;

static ns_status load(void *state, const ns_config *config, ns_config_purpose purpose,
                      ns_comm *host, ns_error *err)
{
    return ns_neurorule_task_load(&((neurorule *)state)->task, config, purpose < NS_TO_EVALUATE,
                                  host, err);
}

static ns_status outline(void *state, const ns_config *config, ns_comm *host, ns_error *err)
{
    return ns_neurorule_task_outline(&((neurorule *)state)->task, config, host, err);
}

static ns_status ready(void *state, ns_comm *host, ns_error *err)
{
    return ns_neurorule_task_ready(&((neurorule *)state)->task, host, err);
}

/* Only `check` decodes every mask. */
static ns_status inspect(void *state, ns_error *err)
{
    return ns_scenes_check_masks(&((neurorule *)state)->task.scenes, err);
}

static void release(void *state)
{
    neurorule *self = state;
    ns_scene_scores_free(&self->outcome.scores);
    ns_scene_predictor_close(&self->predictor);
    ns_model_free(&self->trained);
    ns_neurorule_task_free(&self->task);
}

static ns_data_digest digest(const void *state)
{
    const ns_neurorule_task *task = &((const neurorule *)state)->task;
    ns_data_digest digest = ns_neurorule_task_digest(task);
    if (!task->settings.generated_data)
        digest.source = ns_subkey(ns_subkey(digest.training, digest.truth), digest.weights);
    return digest;
}

static const char *unread(const void *state NS_UNUSED, const ns_config *config,
                          ns_config_purpose purpose, const char *key)
{
    return ns_neurorule_unread(config, purpose, key);
}

static ns_run_sizes sizes(const void *state)
{
    return ns_neurorule_run_sizes(&((const neurorule *)state)->task);
}

static void describe(const void *state, const ns_footprint *memory, bool as_json, FILE *out)
{
    const ns_neurorule_task *task = &((const neurorule *)state)->task;
    if (!as_json) {
        ns_print_neurorule_task(out, task, memory != NULL);
        if (memory)
            ns_print_footprint(out, *memory);
    } else if (memory || ns_scenes_faults(&task->scenes) > 0) {
        char *json = ns_neurorule_task_json(task, memory);
        fputs(json, out);
        free(json);
    }
}

static ns_status save(const neurorule *self, const char *folder, ns_error *err)
{
    char *names = ns_run_path(folder, NS_RUN_VOCABULARY),
         *model = ns_run_path(folder, NS_RUN_MODEL);
    ns_status status = ns_scene_vocabulary_write(&self->task.scenes.vocabulary, names, err);
    if (status == NS_OK)
        status = ns_params_save(&self->trained.params, model, err);
    free(names);
    free(model);
    return status;
}

static ns_status score(neurorule *self, ns_scene_model *model, ns_comm *host, ns_error *err)
{
    self->outcome.model = model;
    return ns_score_scenes(&self->outcome.scores, model, &self->task.scenes, host, err);
}

static ns_status train(void *state, ns_run *run, ns_error *err)
{
    neurorule *self = state;
    ns_comm *host = run->context->host;
    NS_TRY(ns_train_scene_model(&self->trained, &self->task, run, &self->training, err));
    NS_TRY(
        ns_comm_agree(host, host->rank == 0 ? save(self, run->request.folder, err) : NS_OK, err));
    self->outcome.training = &self->training;
    return score(self, &self->trained, host, err);
}

static ns_status open_predictor(neurorule *self, ns_backend *backend, const char *folder,
                                ns_error *err)
{
    NS_TRY(ns_scene_predictor_open(&self->predictor, folder, self->task.config, NS_NEW_SKIPPED,
                                   backend, err));
    if (ns_scene_predictor_accepts(&self->predictor, &self->task.scenes, err) != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", folder, err->message);
    return NS_OK;
}

static ns_status evaluate(void *state, const ns_context *context, const char *folder, ns_error *err)
{
    neurorule *self = state;
    NS_TRY(ns_comm_agree(context->host, open_predictor(self, context->backend, folder, err), err));
    return score(self, ns_scene_predictor_model(&self->predictor), context->host, err);
}

static char *metrics(const void *state, const ns_context *context, double total_seconds)
{
    const neurorule *self = state;
    return ns_scene_metrics_json(context, &self->task, &self->outcome, total_seconds);
}

static void summarise(const void *state, FILE *out)
{
    const neurorule *self = state;
    ns_print_scene_outcome(out, &self->task, &self->outcome);
}

const ns_family ns_neurorule_family = {.new_config = ns_neurorule_config,
                                       .unread = unread,
                                       .task_size = sizeof(neurorule),
                                       .columns.score = "recall_50",
                                       .load = load,
                                       .outline = outline,
                                       .ready = ready,
                                       .inspect = inspect,
                                       .release = release,
                                       .digest = digest,
                                       .sizes = sizes,
                                       .describe = describe,
                                       .train = train,
                                       .evaluate = evaluate,
                                       .metrics = metrics,
                                       .summarise = summarise};
