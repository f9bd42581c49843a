/* What the commands share: their options, and printing. */
#ifndef NS_CLI_COMMAND_H
#define NS_CLI_COMMAND_H

#include "api/call.h"
#include "core/config.h"

typedef enum {
    NS_FLAG_SET,
    NS_FLAG_JSON,
    NS_FLAG_OUT,
    NS_FLAG_RESUME,
    NS_FLAG_OVERWRITE,
    NS_FLAG_ONLY,
    NS_FLAG_FROM,
    NS_FLAG_LIST_CHECKS,
    NS_FLAG_COUNT,
    NS_FLAG_CHECK,
    NS_FLAG_PENDING,
    NS_FLAG_LIST,
    NS_FLAG_INDEX,
    NS_FLAG_TASKS,
    NS_FLAG_ROUND,
    NS_FLAG_RANKS_PER_CELL,
    NS_FLAG_FORMAT,
    NS_FLAG_METRICS,
    NS_FLAG_SUCCESS,
    NS_FLAG_TARGET,
    NS_FLAG_IMAGE,
    NS_FLAG_TRIPLET,
    NS_FLAG_TOP,
    NS_FLAG_THRESHOLD,
    NS_FLAG_RULES,
    NS_FLAG_FEATURES,
    NS_FLAG_OUT_SVG,
    NS_FLAG_ALL_WORLDS,
    NS_FLAG_PROBABILITIES,
    NS_FLAG_QUICK,
    NS_FLAG_RANKS,
    NS_FLAG_HELP,
    NS_FLAGS
} ns_flag;

#define NS_BIT(flag) ((uint64_t)1 << (flag))
_Static_assert(NS_FLAGS <= 64, "a command has a bit for each");

#define NS_MOST_RANKS 9999999 /* for --ranks, as in slurm/common.sh */

typedef struct {
    nesy_session *session;
    ns_comm *world;      /* the session's */
    const char *operand; /* the first */
    const char **operands;
    int operand_count;
    const char *flags[NS_FLAGS]; /* the value, "" for a switch, NULL if absent */
    const char **assignments;    /* of every --set, in order, and NULL */
    int assignment_count;
} ns_invocation;

typedef struct {
    const char *name, *summary;
    /* As in the usage line, or NULL for none. A final "..." takes many; a final [ONE] may lack. */
    const char *operand;
    uint64_t flags;    /* bits by ns_flag, beyond --set, --json and --help */
    uint64_t required; /* the same for those that must be given */
    bool no_config;    /* it has no use for --set */
    bool stoppable;    /* signals are requests to stop (core/stop.h) */
    const char *help;
    /* Collective: all ranks return the same. Only rank 0 prints. */
    ns_status (*run)(const ns_invocation *, ns_error *);
} ns_command;

extern const ns_command ns_train_command, ns_eval_command, ns_check_command, ns_bench_command;
extern const ns_command ns_selftest_command, ns_sweep_command, ns_report_command, ns_keys_command;
extern const ns_command ns_rules_command, ns_explain_command, ns_predict_command, ns_audit_command;

/* Reads the arguments after the command's name. The caller frees call->assignments and ->operands.
 */
ns_status ns_parse_arguments(const ns_command *command, int count, char **arguments,
                             ns_invocation *call, ns_error *err);
void ns_print_help(const ns_command *command);

/* Collective. Fails unless all ranks were given this command with these options. */
ns_status ns_ranks_agree_on_call(const ns_command *command, const ns_invocation *call,
                                 ns_error *err);

/* These leave the value alone if the flag was not given. */
ns_status ns_flag_int(const ns_invocation *call, ns_flag flag, int low, int high, int *value,
                      ns_error *err);
ns_status ns_flag_share(const ns_invocation *call, ns_flag flag, double *value, ns_error *err);

/* Collective. Rank 0 does the work as if it were alone; the others wait, however long it takes. */
ns_status ns_on_first_rank(const ns_invocation *call,
                           ns_status (*work)(const ns_invocation *, ns_error *), ns_error *err);

/* The library's status, with its message in err. */
ns_status ns_take_error(nesy_status status, ns_error *err);

nesy_format ns_result_format_of(const ns_invocation *call);

/* Rank 0 prints the library's result, if there is one. Frees it, and then is ns_take_error. */
ns_status ns_print_result(const ns_invocation *call, nesy_status status, char *result,
                          ns_error *err);

/* Collective, for a command without a config file. Applies every --set to the keys. */
ns_status ns_apply_set_options(ns_config *config, const ns_invocation *call, ns_error *err);

#endif
