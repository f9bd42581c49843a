#include "cli/workspace.h"
#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "report/metrics.h"

static ns_status find_files(const char *folder, const char *config_path, const char *model_path,
                            ns_error *err)
{
    if (!ns_exists(config_path))
        return ns_fail(err, NS_BAD_INPUT, "%s: not a run folder: it has no " NS_RUN_CONFIG, folder);
    if (!ns_exists(model_path))
        return ns_fail(err, NS_BAD_INPUT, "%s: no such file; finish the run with train --resume",
                       model_path);
    return NS_OK;
}

static ns_status evaluate(ns_workspace *w, const ns_invocation *call, const char *config_path,
                          const char *model_path, ns_error *err)
{
    NS_TRY(
        ns_comm_agree(call->world, find_files(call->operand, config_path, model_path, err), err));
    NS_TRY(ns_workspace_load(w, config_path, call, err));
    NS_TRY(ns_context_open(&w->context, w->config, call->world, err));
    NS_TRY(ns_grounding_evaluate(&w->task, &w->context, model_path, &w->outcome, err));
    char *metrics = ns_metrics_json(&w->context, &w->task, &w->outcome, ns_now() - call->started);
    ns_workspace_print(w, call, metrics);
    free(metrics);
    return NS_OK;
}

static ns_status run_eval(const ns_invocation *call, ns_error *err)
{
    char *config_path = ns_run_path(call->operand, NS_RUN_CONFIG);
    char *model_path = ns_run_path(call->operand, NS_RUN_MODEL);
    ns_workspace workspace = {0};
    ns_status status = evaluate(&workspace, call, config_path, model_path, err);
    ns_workspace_free(&workspace);
    free(config_path);
    free(model_path);
    return status;
}

const ns_command ns_eval_command = {
    .name = "eval",
    .summary = "score a run's model",
    .operand = "RUN",
    .help =
        "Scores the model in the run folder RUN on its validation, test and out-of-distribution\n"
        "splits. --set data.dir=DIR scores it on other pictures. Nothing in RUN changes.",
    .run = run_eval,
};
