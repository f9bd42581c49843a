#include "cli/workspace.h"
#include "core/log.h"
#include "train/held_out.h"

/* Collective; rank 0's answer counts. */
static bool own_data_is_intact(const ns_workspace *w)
{
    ns_invocation bare = *w->call;
    bare.assignment_count = 0;
    ns_workspace own;
    ns_error ignored;
    bool intact =
        ns_workspace_of_run(&own, &bare, bare.operand, NS_TO_EVALUATE, &ignored) == NS_OK &&
        ns_workspace_load(&own, &ignored) == NS_OK && bare.world->rank == 0 &&
        !ns_differs_from_checkpoint(bare.operand, &own.digest);
    ns_workspace_free(&own);
    return intact;
}

static ns_status check_data(const ns_workspace *w, ns_error *err)
{
    ns_comm *world = w->call->world;
    const char *folder = w->call->operand;
    ns_provenance run = {0};
    ns_status status = world->rank == 0 ? ns_provenance_read(&run, folder, err) : NS_OK;
    if (status == NS_OK && run.settings)
        status = ns_check_held_out(&run, folder, w->config, w->own, &w->digest, err);
    bool differs = world->rank == 0 && status == NS_OK && !run.settings &&
                   ns_differs_from_checkpoint(folder, &w->digest);
    ns_provenance_free(&run);
    world->broadcast(world, &differs, sizeof differs, 0);
    bool intact = differs && own_data_is_intact(w);
    if (differs && world->rank == 0)
        status = ns_check_without_provenance(folder, w->config, w->own, intact, err);
    return ns_comm_agree(world, status, err);
}

static ns_status evaluate(ns_workspace *w, const ns_invocation *call, ns_error *err)
{
    NS_TRY(ns_workspace_of_run(w, call, call->operand, NS_TO_EVALUATE, err));
    NS_TRY(ns_workspace_load(w, err));
    NS_TRY(check_data(w, err));
    NS_TRY(ns_context_open(&w->context, w->config, call->world, err));
    NS_TRY(w->family->evaluate(w->task, &w->context, call->operand, err));
    w->metrics = w->family->metrics(w->task, &w->context, ns_now() - call->started);
    ns_workspace_print(w);
    return NS_OK;
}

static ns_status run_eval(const ns_invocation *call, ns_error *err)
{
    ns_workspace workspace;
    ns_status status = evaluate(&workspace, call, err);
    ns_workspace_free(&workspace);
    return status;
}

const ns_command ns_eval_command = {
    .name = "eval",
    .summary = "score a run's model",
    .operand = "RUN",
    .help =
        "Scores the model in the run folder RUN on its validation, test and out-of-distribution\n"
        "splits, and refuses if those have changed or trained it. --set data.test=FILE or\n"
        "data.dir=DIR scores it on other data, and --set eval.protocol=NAME scores scene graphs "
        "by\n"
        "another protocol. Nothing in RUN changes.",
    .run = run_eval,
};
