#include "cli/workspace.h"
#include "core/memory.h"
#include "report/metrics.h"
#include "report/summary.h"

static void print_task(const ns_invocation *call, const ns_task *task)
{
    if (call->flags[NS_FLAG_JSON]) {
        char *json = ns_task_json(task);
        fputs(json, stdout);
        free(json);
    } else {
        ns_print_task(stdout, task);
    }
}

static ns_status run_check(const ns_invocation *call, ns_error *err)
{
    ns_workspace workspace;
    ns_status status = ns_workspace_load(&workspace, call->operand, call, err);
    if (status == NS_OK && call->world->rank == 0)
        print_task(call, &workspace.task);
    ns_workspace_free(&workspace);
    return status;
}

const ns_command ns_check_command = {
    .name = "check",
    .summary = "validate a config and its data, without training",
    .operand = "CONF",
    .help =
        "Reads the config file CONF, compiles its knowledge, reads its data and prints what it\n"
        "found. It opens no device, so a GPU job can be checked on a login node.",
    .run = run_check,
};
