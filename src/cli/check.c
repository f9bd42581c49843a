#include "api/check.h"

#include "cli/command.h"

static ns_status export(const ns_invocation *call, ns_error *err)
{
    nesy_config *config;
    NS_TRY(ns_take_error(nesy_config_load(&config, call->session, call->operand, call->assignments),
                         err));
    ns_status status = ns_export_data(config, call->flags[NS_FLAG_OUT], err);
    nesy_config_free(config);
    return status;
}

static ns_status run_check(const ns_invocation *call, ns_error *err)
{
    if (call->flags[NS_FLAG_OUT])
        NS_TRY(ns_on_first_rank(call, export, err));
    nesy_config *config;
    char *result = NULL;
    nesy_status status = nesy_config_load(&config, call->session, call->operand, call->assignments);
    if (status == NESY_OK)
        status = nesy_check(config, ns_result_format_of(call), &result);
    nesy_config_free(config);
    return ns_print_result(call, status, result, err);
}

const ns_command ns_check_command = {
    .name = "check",
    .summary = "validate a config and its data, without training",
    .operand = "CONF",
    .flags = 1U << NS_FLAG_OUT,
    .help =
        "Reads the config file CONF, its knowledge or rules and its data, and prints what it "
        "found.\n"
        "It lists the faults of scene annotations and all that was dropped, and fills the data\n"
        "cache. It opens no device, so a GPU job can be checked on a login node.\n"
        "It holds the formula against any true concepts, and fails if most contradict their "
        "label.\n"
        "With --out it writes a grounding task's pictures as contact sheets, with manifests.",
    .run = run_check,
};
