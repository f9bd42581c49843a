#include "cli/command.h"

#include "core/memory.h"
#include "core/text.h"

#define SHARED_FLAGS (1U << NS_FLAG_SET | 1U << NS_FLAG_JSON | 1U << NS_FLAG_HELP)

static const struct {
    const char *name, *value, *help;
} flags[NS_FLAGS] = {
    [NS_FLAG_SET] = {"--set", "KEY=VALUE",
                     "override a config key; strings need no quotes; repeatable"},
    [NS_FLAG_JSON] = {"--json", NULL, "print the result as JSON"},
    [NS_FLAG_OUT] = {"--out", "RUN", "the run folder to write"},
    [NS_FLAG_RESUME] = {"--resume", NULL,
                        "continue RUN from its checkpoint, or start it if it has none"},
    [NS_FLAG_OVERWRITE] = {"--overwrite", NULL, "replace the run in RUN"},
    [NS_FLAG_ONLY] = {"--only", "NAME", "run only the one of this name"},
    [NS_FLAG_HELP] = {"--help", NULL, "print this"},
};

static bool offers(const ns_command *command, int flag)
{
    return (command->flags | SHARED_FLAGS) >> flag & 1;
}

void ns_print_help(const ns_command *command)
{
    printf("usage: nesy %s%s%s%s [options]\n\n%s\n\n", command->name, command->operand ? " " : "",
           command->operand ? command->operand : "",
           offers(command, NS_FLAG_OUT) ? " --out RUN" : "", command->help);
    for (int flag = 0; flag < NS_FLAGS; flag++) {
        if (offers(command, flag))
            printf("  %s %-*s %s\n", flags[flag].name, 16 - (int)strlen(flags[flag].name),
                   flags[flag].value ? flags[flag].value : "", flags[flag].help);
    }
}

static ns_status find_flag(const ns_command *command, const char *argument, int *found,
                           ns_error *err)
{
    size_t length = strcspn(argument, "=");
    ns_suggestion suggestion = {.word = argument};
    for (*found = 0; *found < NS_FLAGS; ++*found) {
        const char *name = flags[*found].name;
        if (!offers(command, *found))
            continue;
        if (strlen(name) == length && strncmp(name, argument, length) == 0)
            return NS_OK;
        ns_suggest(&suggestion, name);
    }
    return ns_fail(err, NS_BAD_INPUT, "%s has no option %.80s; did you mean %s?", command->name,
                   argument, suggestion.nearest);
}

/* Takes one option from arguments[*at], and its value from behind "=" or from the next argument. */
static ns_status take_flag(const ns_command *command, int count, char **arguments, int *at,
                           ns_invocation *call, ns_error *err)
{
    const char *argument = strcmp(arguments[*at], "-h") == 0 ? "--help" : arguments[*at];
    int flag;
    NS_TRY(find_flag(command, argument, &flag, err));
    const char *equals = strchr(argument, '='), *value = equals ? equals + 1 : "";
    if (equals && !flags[flag].value)
        return ns_fail(err, NS_BAD_INPUT, "%s takes no value", flags[flag].name);
    if (!equals && flags[flag].value && *at + 1 < count &&
        strncmp(arguments[*at + 1], "--", 2) != 0)
        value = arguments[++*at];
    if (flags[flag].value && !*value)
        return ns_fail(err, NS_BAD_INPUT, "%s needs %s", flags[flag].name, flags[flag].value);
    call->flags[flag] = value;
    if (flag == NS_FLAG_SET)
        call->assignments[call->assignment_count++] = value;
    return NS_OK;
}

ns_status ns_parse_arguments(const ns_command *command, int count, char **arguments,
                             ns_invocation *call, ns_error *err)
{
    call->assignments = NS_NEW(const char *, count);
    for (int at = 0; at < count; at++) {
        if (arguments[at][0] == '-')
            NS_TRY(take_flag(command, count, arguments, &at, call, err));
        else if (command->operand && !call->operand)
            call->operand = arguments[at];
        else
            return ns_fail(err, NS_BAD_INPUT, "unexpected argument %.200s; see nesy %s --help",
                           arguments[at], command->name);
    }
    const char *missing = command->operand && !call->operand ? command->operand
                          : offers(command, NS_FLAG_OUT) && !call->flags[NS_FLAG_OUT] ? "--out RUN"
                                                                                      : NULL;
    if (missing && !call->flags[NS_FLAG_HELP])
        return ns_fail(err, NS_BAD_INPUT, "%s needs %s; see nesy %s --help", command->name, missing,
                       command->name);
    return NS_OK;
}

static ns_status load_config(ns_config *config, const char *path, const ns_invocation *call,
                             ns_error *err)
{
    if (path)
        NS_TRY(ns_config_read(config, path, err));
    for (int i = 0; i < call->assignment_count; i++)
        NS_TRY(ns_config_set(config, call->assignments[i], err));
    return ns_config_complete(config, err);
}

ns_status ns_load_config(ns_config *config, const char *path, const ns_invocation *call,
                         ns_error *err)
{
    return ns_comm_agree(call->world, load_config(config, path, call, err), err);
}
