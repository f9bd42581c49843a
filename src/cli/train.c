#include "cli/workspace.h"
#include "core/log.h"
#include "core/memory.h"

#define MAX_METRICS (64 << 20)

static ns_status report_finished(const ns_invocation *call, const char *folder, ns_error *err)
{
    ns_log("%s is finished already; raise train.epochs to train on", folder);
    if (call->world->rank != 0 || !call->flags[NS_FLAG_JSON])
        return NS_OK;
    char *path = ns_run_path(folder, NS_RUN_METRICS), *metrics;
    size_t size;
    ns_status status = ns_read_file(path, MAX_METRICS, &metrics, &size, err);
    if (status == NS_OK)
        fputs(metrics, stdout);
    free(metrics);
    free(path);
    return status;
}

static ns_status train(ns_workspace *w, const ns_invocation *call, ns_error *err)
{
    const char *folder = call->flags[NS_FLAG_OUT];
    ns_run_mode mode = call->flags[NS_FLAG_RESUME]      ? NS_RUN_RESUME
                       : call->flags[NS_FLAG_OVERWRITE] ? NS_RUN_OVERWRITE
                                                        : NS_RUN_NEW;
    NS_TRY(ns_workspace_of_config(w, call, call->operand, NS_TO_TRAIN, err));
    ns_status status = ns_workspace_train(w, folder, mode, err);
    if (status == NS_STOPPED)
        ns_error_set(err, "%s; %s", err->message,
                     mode == NS_RUN_OVERWRITE && !w->begun ? "the run there is as it was"
                                                           : "--resume continues it");
    NS_TRY(status);
    if (!w->metrics)
        return ns_comm_agree(call->world, report_finished(call, folder, err), err);
    ns_workspace_print(w);
    return NS_OK;
}

static ns_status run_train(const ns_invocation *call, ns_error *err)
{
    if (call->flags[NS_FLAG_RESUME] && call->flags[NS_FLAG_OVERWRITE])
        return ns_fail(err, NS_BAD_INPUT, "give --resume or --overwrite, not both");
    ns_workspace workspace;
    ns_status status = train(&workspace, call, err);
    ns_workspace_free(&workspace);
    return status;
}

const ns_command ns_train_command = {
    .name = "train",
    .summary = "train a model and write a run folder",
    .operand = "CONF",
    .flags = 1U << NS_FLAG_OUT | 1U << NS_FLAG_RESUME | 1U << NS_FLAG_OVERWRITE,
    .required = 1U << NS_FLAG_OUT,
    .stoppable = true,
    .help =
        "Trains the model that the config file CONF describes, then scores it. The same line\n"
        "works alone, under mpirun and under srun --mpi=pmix. SIGUSR1, SIGTERM, SIGHUP, Ctrl-C,\n"
        "a closed output pipe and train.max_seconds stop it with a checkpoint and exit status 75.",
    .run = run_train,
};
