#include "api/config.h"
#include "cli/command.h"

static ns_status list_rules(const ns_invocation *call, ns_error *err)
{
    nesy_config *run;
    NS_TRY(ns_take_error(nesy_config_load_run(&run, call->session, call->operand,
                                              (const char *[]){"device=cpu", NULL}),
                         err));
    nesy_predictor *predictor = NULL;
    ns_status status =
        ns_expect_family(call->operand, run->family, NS_NEURORULE, "nesy rules", err);
    if (status == NS_OK)
        status = ns_take_error(nesy_predictor_open(&predictor, run), err);
    if (status == NS_OK) {
        char *result;
        nesy_status listed = nesy_predictor_rules(predictor, ns_result_format_of(call), &result);
        status = ns_print_result(call, listed, result, err);
    }
    nesy_predictor_close(predictor);
    nesy_config_free(run);
    return status;
}

static ns_status run_rules(const ns_invocation *call, ns_error *err)
{
    return ns_on_first_rank(call, list_rules, err);
}

const ns_command ns_rules_command = {
    .name = "rules",
    .summary = "print the rules that a NeuroRule run has learned",
    .operand = "RUN",
    .no_config = true,
    .help =
        "Prints the rules of the run folder RUN by what removing each costs on validation. Save "
        "the\n"
        "text, edit it, and give it to eval, predict, explain or train with --set rules.file=FILE.",
    .run = run_rules,
};
