#include "cli/workspace.h"

static ns_status run_check(const ns_invocation *call, ns_error *err)
{
    ns_workspace workspace;
    ns_status status = ns_workspace_of_config(&workspace, call, call->operand, err);
    if (status == NS_OK) {
        status = ns_workspace_load(&workspace, err);
        if (status == NS_OK && workspace.family->inspect)
            status = ns_comm_agree(
                call->world,
                call->world->rank == 0 ? workspace.family->inspect(workspace.task, err) : NS_OK,
                err);
        if (call->world->rank == 0)
            workspace.family->describe(workspace.task, status, call->flags[NS_FLAG_JSON], stdout);
    }
    ns_workspace_free(&workspace);
    return status;
}

const ns_command ns_check_command = {
    .name = "check",
    .summary = "validate a config and its data, without training",
    .operand = "CONF",
    .help =
        "Reads the config file CONF, its knowledge or rules and its data, and prints what it "
        "found.\n"
        "It lists the faults of scene annotations and all that was dropped, and fills the data\n"
        "cache. It opens no device, so a GPU job can be checked on a login node.",
    .run = run_check,
};
