#include "cli/workspace.h"
#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "report/metrics.h"
#include "report/summary.h"

#define LARGEST_METRICS (64 << 20)

static void announce_verdict(const ns_task *task, const ns_naming *naming)
{
    char *text = ns_verdict_text(task, naming);
    ns_log("%s", text);
    free(text);
}

static ns_status report_finished(const ns_invocation *call, const char *folder, ns_error *err)
{
    ns_log("%s is finished already; raise train.epochs to train on", folder);
    if (call->world->rank != 0 || !call->flags[NS_FLAG_JSON])
        return NS_OK;
    char *path = ns_run_path(folder, NS_RUN_METRICS), *metrics;
    size_t size;
    ns_status status = ns_read_file(path, LARGEST_METRICS, &metrics, &size, err);
    if (status == NS_OK)
        fputs(metrics, stdout);
    free(metrics);
    free(path);
    return status;
}

static ns_status train(ns_workspace *w, ns_run *run, const ns_invocation *call, ns_error *err)
{
    const char *folder = call->flags[NS_FLAG_OUT];
    ns_run_mode mode = call->flags[NS_FLAG_RESUME]      ? NS_RUN_RESUME
                       : call->flags[NS_FLAG_OVERWRITE] ? NS_RUN_OVERWRITE
                                                        : NS_RUN_NEW;
    NS_TRY(ns_workspace_load(w, call->operand, call, err));
    NS_TRY(ns_context_open(&w->context, w->config, call->world, err));
    NS_TRY(ns_run_open(run, &w->context, w->config, folder, mode, err));
    if (run->finished)
        return ns_comm_agree(call->world, report_finished(call, folder, err), err);
    ns_context_announce(&w->context);
    NS_TRY(ns_grounding_train(&w->task, w->config, run, announce_verdict, &w->outcome, err));

    double seconds = ns_now() - call->started;
    char *metrics = ns_metrics_json(&w->context, &w->task, &w->outcome, seconds);
    ns_status status = ns_run_finish(run, metrics, err);
    if (status == NS_OK) {
        ns_log("finished in %.1f s; the run is in %s\n", seconds, folder);
        ns_workspace_print(w, call, metrics);
    }
    free(metrics);
    return status;
}

static ns_status run_train(const ns_invocation *call, ns_error *err)
{
    if (call->flags[NS_FLAG_RESUME] && call->flags[NS_FLAG_OVERWRITE])
        return ns_fail(err, NS_BAD_INPUT, "give --resume or --overwrite, not both");
    ns_workspace workspace;
    ns_run run = {0};
    ns_status status = train(&workspace, &run, call, err);
    ns_run_close(&run);
    ns_workspace_free(&workspace);
    return status;
}

const ns_command ns_train_command = {
    .name = "train",
    .summary = "train a model and write a run folder",
    .operand = "CONF",
    .flags = 1U << NS_FLAG_OUT | 1U << NS_FLAG_RESUME | 1U << NS_FLAG_OVERWRITE,
    .help = "Trains the model that the config file CONF describes, then scores it. The same line\n"
            "works alone, under mpirun and under srun --mpi=pmix.",
    .run = run_train,
};
