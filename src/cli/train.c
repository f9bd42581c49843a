#include "cli/command.h"

static ns_status run_train(const ns_invocation *call, ns_error *err)
{
    if (call->flags[NS_FLAG_RESUME] && call->flags[NS_FLAG_OVERWRITE])
        return ns_fail(err, NS_BAD_INPUT, "give --resume or --overwrite, not both");
    nesy_train_mode mode = call->flags[NS_FLAG_RESUME]      ? NESY_RESUME
                           : call->flags[NS_FLAG_OVERWRITE] ? NESY_OVERWRITE
                                                            : NESY_NEW;
    nesy_config *config;
    char *result = NULL;
    nesy_status status = nesy_config_load(&config, call->session, call->operand, call->assignments);
    if (status == NESY_OK)
        status =
            nesy_train(config, call->flags[NS_FLAG_OUT], mode, ns_result_format_of(call), &result);
    nesy_config_free(config);
    return ns_print_result(call, status, result, err);
}

const ns_command ns_train_command = {
    .name = "train",
    .summary = "train a model and write a run folder",
    .operand = "CONF",
    .flags = NS_BIT(NS_FLAG_OUT) | NS_BIT(NS_FLAG_RESUME) | NS_BIT(NS_FLAG_OVERWRITE),
    .required = NS_BIT(NS_FLAG_OUT),
    .stoppable = true,
    .help =
        "Trains the model that the config file CONF describes, then scores it. The same line\n"
        "works alone, under mpirun and under srun --mpi=pmix. SIGUSR1, SIGTERM, SIGHUP, Ctrl-C,\n"
        "a closed output pipe and train.max_seconds stop it with a checkpoint and exit status 75.",
    .run = run_train,
};
