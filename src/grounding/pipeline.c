#include "grounding/pipeline.h"

#include "core/memory.h"
#include "grounding/learner.h"

#define MOST_BATCH_INSTANCES 1e7

static bool needs_proxy(const ns_config *config)
{
    return ns_egp_uses_pairs(config) || ns_config_bool(config, "egp.align");
}

static ns_status prepare(ns_task *task, const ns_config *config, ns_comm *host, ns_error *err)
{
    NS_TRY(ns_task_load(task, config, host, err));
    if ((double)ns_config_int(config, "train.batch") * task->knowledge.vocabulary.objects >
        MOST_BATCH_INSTANCES)
        return ns_config_fail(config, "train.batch", err, "more than %g pictures a batch",
                              MOST_BATCH_INSTANCES);
    if (!needs_proxy(config))
        return NS_OK;
    return ns_proxy_check(config, &task->dataset.splits[NS_TRAIN].pictures,
                          ns_symbols(&task->knowledge), err);
}

ns_status ns_grounding_prepare(ns_task *task, const ns_config *config, ns_comm *host, ns_error *err)
{
    return ns_comm_agree(host, prepare(task, config, host, err), err);
}

static void score(const ns_task *task, const ns_context *context, ns_outcome *outcome)
{
    for (ns_split_id id = NS_VALIDATION; id < NS_SPLITS; id++)
        outcome->scores[id] = ns_score_split(task, context, id);
}

static ns_status save_model(const ns_task *task, const ns_run *run, ns_error *err)
{
    ns_comm *host = run->context->host;
    if (!run->request.folder)
        return NS_OK;
    char *path = ns_run_path(run->request.folder, NS_RUN_MODEL);
    ns_status status =
        host->rank == 0 ? ns_params_save(&task->classifier.params, path, err) : NS_OK;
    free(path);
    return ns_comm_agree(host, status, err);
}

ns_status ns_grounding_train(ns_task *task, const ns_config *config, ns_run *run,
                             void (*on_named)(const ns_task *, const ns_naming *),
                             ns_outcome *outcome, ns_error *err)
{
    *outcome = (ns_outcome){.trained = true};
    uint64_t seed = (uint64_t)ns_config_int(config, "seed");
    ns_lesson lesson = {.config = config,
                        .knowledge = &task->knowledge,
                        .train = &task->dataset.splits[NS_TRAIN],
                        .validation = &task->dataset.splits[NS_VALIDATION],
                        .classifier = &task->classifier};
    if (needs_proxy(config)) {
        NS_TRY(ns_proxy_obtain(&outcome->proxy, run, config, &lesson.train->pictures,
                               ns_symbols(lesson.knowledge), err));
        lesson.proxy = &outcome->proxy;
    }
    int32_t *named = NULL;
    if (ns_config_bool(config, "egp.align")) {
        outcome->naming = ns_name_clusters(&outcome->proxy, lesson.train, lesson.knowledge,
                                           ns_config_int(config, "egp.naming_budget"),
                                           ns_subkey(seed, NS_FOR_NAMING));
        on_named(task, &outcome->naming);
        lesson.named = named = ns_named_assignments(&outcome->naming, &outcome->proxy, lesson.train,
                                                    lesson.knowledge->vocabulary.objects);
    }
    ns_params_build(&task->classifier.params, run->context->backend,
                    ns_subkey(seed, NS_FOR_CLASSIFIER));
    ns_status status = ns_learn(&lesson, run, &outcome->training, err);
    free(named);
    NS_TRY(status);
    NS_TRY(save_model(task, run, err));

    score(task, run->context, outcome);
    if (lesson.proxy)
        outcome->clusters = ns_score_clusters(task, lesson.proxy);
    return NS_OK;
}

ns_status ns_grounding_evaluate(ns_task *task, const ns_context *context, const char *model_path,
                                ns_outcome *outcome, ns_error *err)
{
    *outcome = (ns_outcome){0};
    ns_params *params = &task->classifier.params;
    ns_params_build(params, context->backend, 0);
    NS_TRY(ns_comm_agree(context->host, ns_params_load(params, model_path, err), err));
    score(task, context, outcome);
    return NS_OK;
}

void ns_outcome_free(ns_outcome *outcome)
{
    ns_proxy_free(&outcome->proxy);
    free(outcome->clusters.confusion);
    for (int id = 0; id < NS_SPLITS; id++)
        free(outcome->scores[id].confusion);
    *outcome = (ns_outcome){0};
}
