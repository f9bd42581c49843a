#include <errno.h>
#include <signal.h>

#include "api/ranks_agree.h"
#include "cli/command.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/stop.h"
#include "core/text.h"
#include "core/version.h"
#include "mpi/world.h"

static const ns_command *const commands[] = {
    &ns_train_command,   &ns_eval_command,  &ns_predict_command, &ns_rules_command,
    &ns_explain_command, &ns_check_command, &ns_audit_command,   &ns_sweep_command,
    &ns_report_command,  &ns_keys_command,  &ns_bench_command,   &ns_selftest_command};

static ns_comm *world;

static void end_job(const char *message)
{
    ns_comm_abort(world ? world : ns_comm_solo(), message);
}

static void print_overview(void)
{
    printf("usage: nesy COMMAND [options]\n\nA multi-node neurosymbolic trainer.\n\n");
    for (int i = 0; i < NS_COUNT(commands); i++)
        printf("  %-9s %s\n", commands[i]->name, commands[i]->summary);
    printf(
        "\nnesy COMMAND --help describes a command. Exit status: 0 done, 1 failure, 2 bad usage,\n"
        "config or input, 75 stopped on request with a checkpoint.\n");
}

static ns_status run_command(const ns_command *command, int count, char **arguments,
                             ns_invocation *call, ns_error *err)
{
    NS_TRY(ns_comm_agree(world, ns_parse_arguments(command, count, arguments, call, err), err));
    NS_TRY(ns_ranks_agree_on_call(command, call, err));
    if (!call->flags[NS_FLAG_HELP])
        return command->run(call, err);
    if (world->rank == 0)
        ns_print_help(command);
    return NS_OK;
}

static const ns_command *find_command(const char *name)
{
    for (int i = 0; i < NS_COUNT(commands); i++) {
        if (strcmp(name, commands[i]->name) == 0)
            return commands[i];
    }
    return NULL;
}

static bool asks_for_overview(const char *name)
{
    return strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0;
}

typedef enum { PRINTS_A_TEXT, ONLY_READS, NEEDS_THE_RANKS } purpose;

/* A mistake in the arguments is reported later, by the ranks together. */
static purpose purpose_of(const ns_command *command, int count, char **arguments)
{
    if (count > 1 && (asks_for_overview(arguments[1]) || strcmp(arguments[1], "--version") == 0))
        return PRINTS_A_TEXT;
    ns_invocation call = {0};
    ns_error ignored;
    bool parsed =
        command && ns_parse_arguments(command, count - 2, arguments + 2, &call, &ignored) == NS_OK;
    free(call.assignments);
    free(call.operands);
    if (parsed && (call.flags[NS_FLAG_HELP] || command == &ns_keys_command))
        return PRINTS_A_TEXT;
    bool writes = command != &ns_check_command && !call.flags[NS_FLAG_COUNT] &&
                  !call.flags[NS_FLAG_PENDING] && !call.flags[NS_FLAG_LIST];
    return parsed && writes ? NEEDS_THE_RANKS : ONLY_READS;
}

static ns_status dispatch(int count, char **arguments, ns_invocation *call, ns_error *err)
{
    NS_TRY(ns_ranks_agree_on_text(world, "the build of nesy", ns_commit, err));
    NS_TRY(ns_ranks_agree_on_text(world, "the command", count > 1 ? arguments[1] : "", err));
    if (count < 2)
        return ns_fail(err, NS_BAD_INPUT, "no command given; see nesy --help");
    const char *name = arguments[1];
    if (asks_for_overview(name)) {
        if (world->rank == 0)
            print_overview();
        return NS_OK;
    }
    if (strcmp(name, "--version") == 0) {
        if (world->rank == 0)
            printf("nesy %s (release %s)\n", ns_commit, NS_RELEASE);
        return NS_OK;
    }
    if (find_command(name))
        return run_command(find_command(name), count - 2, arguments + 2, call, err);
    ns_suggestion suggestion = {.word = name};
    for (int i = 0; i < NS_COUNT(commands); i++)
        ns_suggest(&suggestion, commands[i]->name);
    return ns_fail(err, NS_BAD_INPUT, "unknown command %.80s; did you mean %s?", name,
                   suggestion.nearest);
}

int main(int count, char **arguments)
{
    nesy_session session = {.program_started = ns_now()};
    ns_error err;
    ns_on_fatal(end_job);
    signal(SIGXFSZ, SIG_IGN); /* a file size limit becomes a write error, like a full disk */
    /* Before MPI starts, which can take longer than a scheduler's warning leaves. */
    const ns_command *command = count > 1 ? find_command(arguments[1]) : NULL;
    if (command && command->stoppable)
        ns_stop_listen();
    purpose task = purpose_of(command, count, arguments);
    if (task == PRINTS_A_TEXT && ns_first_task_speaks_for_this_one())
        return NS_OK;
    world = ns_comm_solo();
    ns_status status = task == NEEDS_THE_RANKS ? ns_world_open(&world, &err)
                       : task == ONLY_READS    ? ns_world_open_to_read(&world, &err)
                                               : NS_OK;
    session.world = world;
    ns_invocation call = {&session, .world = world};
    if (world->rank == 0)
        ns_log_open(ns_stderr_is_terminal() ? NS_LOG_TERMINAL : NS_LOG_PLAIN);
    if (status == NS_OK)
        status = dispatch(count, arguments, &call, &err);
    if ((fflush(stdout) || ferror(stdout)) && status == NS_OK)
        status = ns_fail(&err, NS_FAILED, "cannot write the result: %s", strerror(errno));
    if (status != NS_OK)
        ns_log("nesy: %s", err.message);
    free(call.assignments);
    free(call.operands);
    world->close(world);
    return (int)status;
}
