#include "cli/workspace.h"
#include "core/log.h"
#include "train/held_out.h"

static ns_status evaluate(ns_workspace *w, const ns_invocation *call, ns_error *err)
{
    NS_TRY(ns_workspace_of_run(w, call, call->operand, NS_TO_EVALUATE, err));
    NS_TRY(ns_workspace_load(w, err));
    NS_TRY(ns_comm_agree(call->world,
                         call->world->rank == 0
                             ? ns_check_held_out(call->operand, w->config, &w->digest, err)
                             : NS_OK,
                         err));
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
        "splits. --set data.dir=DIR scores it on other data, and --set eval.protocol=NAME scores\n"
        "scene graphs by another protocol. Nothing in RUN changes.",
    .run = run_eval,
};
