#include "api/check.h"

#include "api/survey.h"
#include "cli/command.h"
#include "core/memory.h"

static ns_status export(const ns_invocation *call, ns_error *err)
{
    nesy_config *config;
    NS_TRY(ns_take_error(nesy_config_load(&config, call->session, call->operand, call->assignments),
                         err));
    ns_status status = ns_export_data(config, call->flags[NS_FLAG_OUT], err);
    nesy_config_free(config);
    return status;
}

static void print_survey(const ns_survey *survey, bool as_json)
{
    if (!as_json) {
        printf("train       %s in batches of %d\n", ns_plural(survey->examples, "example").text,
               survey->batch);
        ns_print_footprint(stdout, survey->memory);
        return;
    }
    ns_json *json = ns_json_new(true);
    ns_json_int(json, "format_version", NS_JSON_VERSION);
    ns_json_text(json, "family", survey->family == NS_GROUNDING ? "grounding" : "neurorule");
    ns_json_int(json, "examples", survey->examples);
    ns_json_bool(json, "validates", survey->validates);
    ns_json_int(json, "batch", survey->batch);
    ns_json_int(json, "reference_batch", survey->reference_batch);
    ns_json_int(json, "seed", survey->seed);
    ns_json_footprint(json, survey->memory);
    char *text = ns_json_finish(json);
    fputs(text, stdout);
    free(text);
}

static ns_status check_quickly(const ns_invocation *call, ns_error *err)
{
    int ranks = 1;
    NS_TRY(ns_flag_int(call, NS_FLAG_RANKS, 1, NS_MOST_RANKS, &ranks, err));
    nesy_config *config;
    NS_TRY(ns_take_error(nesy_config_load(&config, call->session, call->operand, call->assignments),
                         err));
    ns_survey survey;
    ns_status status = ns_survey_config(config, ranks, &survey, err);
    if (status == NS_OK)
        print_survey(&survey, call->flags[NS_FLAG_JSON] != NULL);
    nesy_config_free(config);
    return status;
}

static ns_status run_check(const ns_invocation *call, ns_error *err)
{
    if (call->flags[NS_FLAG_QUICK] && call->flags[NS_FLAG_OUT])
        return ns_fail(err, NS_BAD_INPUT,
                       "--out needs the pictures, which --quick does not decode");
    if (call->flags[NS_FLAG_QUICK])
        return ns_on_first_rank(call, check_quickly, err);
    int ranks = 0;
    NS_TRY(ns_flag_int(call, NS_FLAG_RANKS, 1, NS_MOST_RANKS, &ranks, err));
    if (call->flags[NS_FLAG_OUT])
        NS_TRY(ns_on_first_rank(call, export, err));
    nesy_config *config;
    char *result = NULL;
    nesy_status status = nesy_config_load(&config, call->session, call->operand, call->assignments);
    if (status == NESY_OK)
        status = ns_check_for_ranks(config, ranks, ns_result_format_of(call), &result);
    nesy_config_free(config);
    return ns_print_result(call, status, result, err);
}

const ns_command ns_check_command = {
    .name = "check",
    .summary = "validate a config and its data, without training",
    .operand = "CONF",
    .flags = 1U << NS_FLAG_OUT | 1U << NS_FLAG_QUICK | 1U << NS_FLAG_RANKS,
    .help =
        "Reads the config file CONF, its knowledge or rules and its data, and prints what it "
        "found.\n"
        "It lists the faults of scene annotations and all that was dropped, and fills the data\n"
        "cache. It opens no device, so a GPU job can be checked on a login node.\n"
        "It holds the formula against any true concepts, and fails if most contradict their "
        "label.\n"
        "It estimates the memory of a run, which the scripts for Slurm ask for.\n"
        "With --out it writes a grounding task's pictures as contact sheets, with manifests.",
    .run = run_check,
};
