#include "cli/workspace.h"

#include "grounding/methods.h"
#include "report/summary.h"

ns_status ns_workspace_load(ns_workspace *workspace, const char *config_path,
                            const ns_invocation *call, ns_error *err)
{
    *workspace = (ns_workspace){.config = ns_grounding_config()};
    NS_TRY(ns_load_config(workspace->config, config_path, call, err));
    return ns_grounding_prepare(&workspace->task, workspace->config, call->world, err);
}

void ns_workspace_free(ns_workspace *workspace)
{
    ns_outcome_free(&workspace->outcome);
    ns_task_free(&workspace->task);
    ns_context_close(&workspace->context);
    ns_config_free(workspace->config);
}

void ns_workspace_print(const ns_workspace *workspace, const ns_invocation *call,
                        const char *metrics)
{
    if (call->world->rank != 0)
        return;
    if (call->flags[NS_FLAG_JSON])
        fputs(metrics, stdout);
    else
        ns_print_outcome(stdout, &workspace->task, &workspace->outcome);
}
