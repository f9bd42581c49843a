#include "cli/command.h"

static ns_status run_eval(const ns_invocation *call, ns_error *err)
{
    nesy_config *run;
    char *result = NULL;
    nesy_status status =
        nesy_config_load_run(&run, call->session, call->operand, call->assignments);
    if (status == NESY_OK)
        status = nesy_evaluate(run, ns_result_format_of(call), &result);
    nesy_config_free(run);
    return ns_print_result(call, status, result, err);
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
