#include "cli/command.h"

#include "api/config.h"
#include "api/ranks_agree.h"
#include "core/memory.h"
#include "core/text.h"

#define SHARED_FLAGS (1U << NS_FLAG_JSON | 1U << NS_FLAG_HELP)

static const struct {
    const char *name, *value, *help;
} flags[NS_FLAGS] = {
    [NS_FLAG_SET] = {"--set", "KEY=VALUE",
                     "override a config key; strings need no quotes; repeatable"},
    [NS_FLAG_JSON] = {"--json", NULL, "print the result as JSON"},
    [NS_FLAG_OUT] = {"--out", "DIR", "the folder to write"},
    [NS_FLAG_RESUME] = {"--resume", NULL,
                        "continue the run from its checkpoint, or start it if it has none"},
    [NS_FLAG_OVERWRITE] = {"--overwrite", NULL, "start again, replacing what was trained there"},
    [NS_FLAG_ONLY] = {"--only", "NAME", "run only the one of this name"},
    [NS_FLAG_FROM] = {"--from", "NAME", "leave out the checks before this one"},
    [NS_FLAG_LIST_CHECKS] = {"--list", NULL, "print the names of the checks that would run"},
    [NS_FLAG_COUNT] = {"--count", NULL, "check the file and print the number of cells"},
    [NS_FLAG_PENDING] = {"--pending", NULL, "print the cells left to do, for sbatch --array"},
    [NS_FLAG_LIST] = {"--list", NULL, "print each cell's index, state and folder"},
    [NS_FLAG_INDEX] = {"--index", "N",
                       "run only this cell, from 0; by default SLURM_ARRAY_TASK_ID"},
    [NS_FLAG_FORMAT] = {"--format", "NAME", "the form of the output"},
    [NS_FLAG_METRICS] = {"--metrics", "A,B", "the fields of metrics.json to show"},
    [NS_FLAG_SUCCESS] = {"--success", "TEST", "what a run must reach, such as 'test.acc_z>=0.9'"},
    [NS_FLAG_TARGET] = {"--target", "X",
                        "the validation accuracy that a scaling study is timed to"},
    [NS_FLAG_IMAGE] = {"--image", "ID", "the image, as the annotations name it"},
    [NS_FLAG_TRIPLET] = {"--triplet", "S,P,O",
                         "only triplets like person,wear,3; a part may be empty"},
    [NS_FLAG_TOP] = {"--top", "N", "the most triplets of an image"},
    [NS_FLAG_THRESHOLD] = {"--threshold", "X", "leave out triplets that score less"},
    [NS_FLAG_RULES] = {"--rules", "N", "the most rules to show for a triplet"},
    [NS_FLAG_FEATURES] = {"--features", "FILE", "a .npy with a row for each detection of INPUT"},
    [NS_FLAG_OUT_SVG] = {"--out", "FILE.svg", "also draw it"},
    [NS_FLAG_ALL_WORLDS] = {"--all-worlds", NULL,
                            "read no data, and suppose that every assignment occurs"},
    [NS_FLAG_PROBABILITIES] = {"--probabilities", NULL, "also give the probability of every value"},
    [NS_FLAG_QUICK] = {"--quick", NULL, "decode no picture, and print only sizes and memory"},
    [NS_FLAG_RANKS] = {"--ranks", "N", "check the batch and estimate the memory for so many ranks"},
    [NS_FLAG_HELP] = {"--help", NULL, "print this"},
};

static bool offers(const ns_command *command, int flag)
{
    return flag == NS_FLAG_SET ? !command->no_config : (command->flags | SHARED_FLAGS) >> flag & 1;
}

void ns_print_help(const ns_command *command)
{
    printf("usage: nesy %s%s%s", command->name, command->operand ? " " : "",
           command->operand ? command->operand : "");
    for (int flag = 0; flag < NS_FLAGS; flag++) {
        if (command->required >> flag & 1)
            printf(" %s %s", flags[flag].name, flags[flag].value);
    }
    printf(" [options]\n\n%s\n\n", command->help);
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
    call->assignments = NS_NEW(const char *, count + 1);
    call->operands = NS_NEW(const char *, count + 1);
    int names = command->operand ? 1 : 0;
    for (const char *c = command->operand; c && *c; c++)
        names += *c == ' ';
    bool takes_many = command->operand && strstr(command->operand, "...");
    bool last_may_lack = command->operand && strchr(command->operand, '[');
    for (int at = 0; at < count; at++) {
        if (arguments[at][0] == '-')
            NS_TRY(take_flag(command, count, arguments, &at, call, err));
        else if (takes_many || call->operand_count < names)
            call->operands[call->operand_count++] = arguments[at];
        else
            return ns_fail(err, NS_BAD_INPUT, "unexpected argument %.200s; see nesy %s --help",
                           arguments[at], command->name);
    }
    call->operand = call->operands[0];
    if (call->flags[NS_FLAG_HELP])
        return NS_OK;
    if (call->operand_count < names - last_may_lack)
        return ns_fail(err, NS_BAD_INPUT, "%s needs %s; see nesy %s --help", command->name,
                       command->operand, command->name);
    for (int flag = 0; flag < NS_FLAGS; flag++) {
        if ((command->required >> flag & 1) && !call->flags[flag])
            return ns_fail(err, NS_BAD_INPUT, "%s needs %s %s; see nesy %s --help", command->name,
                           flags[flag].name, flags[flag].value, command->name);
    }
    return NS_OK;
}

/* A config may lie elsewhere on each host, and what it holds is compared later. */
ns_status ns_ranks_agree_on_call(const ns_command *command, const ns_invocation *call,
                                 ns_error *err)
{
    ns_text_builder line;
    FILE *out = ns_text_begin(&line);
    fputs(command->name, out);
    for (int i = 0; i < call->operand_count && strcmp(command->operand, "CONF") != 0; i++)
        fprintf(out, " %s", call->operands[i]);
    for (int flag = 0; flag < NS_FLAGS; flag++) {
        if (flag != NS_FLAG_SET && call->flags[flag])
            fprintf(out, " %s%s%s", flags[flag].name, flags[flag].value ? " " : "",
                    call->flags[flag]);
    }
    ns_status status = ns_ranks_agree_on_text(call->world, "the command", ns_text_end(&line), err);
    free(line.text);
    return status;
}

ns_status ns_flag_int(const ns_invocation *call, ns_flag flag, int low, int high, int *value,
                      ns_error *err)
{
    const char *text = call->flags[flag];
    if (!text)
        return NS_OK;
    char *end;
    long number = strtol(text, &end, 10);
    if (*end || number < low || number > high)
        return ns_fail(err, NS_BAD_INPUT, "%s is %.80s; expected a whole number from %d to %d",
                       flags[flag].name, text, low, high);
    *value = (int)number;
    return NS_OK;
}

ns_status ns_flag_share(const ns_invocation *call, ns_flag flag, double *value, ns_error *err)
{
    const char *text = call->flags[flag];
    if (!text)
        return NS_OK;
    char *end;
    *value = strtod(text, &end);
    if (*end || !(*value >= 0 && *value <= 1))
        return ns_fail(err, NS_BAD_INPUT, "%s is %.80s; expected a number from 0 to 1",
                       flags[flag].name, text);
    return NS_OK;
}

ns_status ns_on_first_rank(const ns_invocation *call,
                           ns_status (*work)(const ns_invocation *, ns_error *), ns_error *err)
{
    nesy_session session;
    ns_session_alone(&session, call->session);
    ns_invocation alone = *call;
    alone.session = &session;
    alone.world = session.world;
    return ns_await_first_rank(call->world, call->world->rank == 0 ? work(&alone, err) : NS_OK,
                               err);
}

ns_status ns_take_error(nesy_status status, ns_error *err)
{
    return ns_fail(err, (ns_status)status, "%s", nesy_error());
}

nesy_format ns_result_format_of(const ns_invocation *call)
{
    return call->flags[NS_FLAG_JSON] ? NESY_JSON : NESY_TEXT;
}

ns_status ns_print_result(const ns_invocation *call, nesy_status status, char *result,
                          ns_error *err)
{
    if (result && call->world->rank == 0)
        fputs(result, stdout);
    nesy_free(result);
    return ns_take_error(status, err);
}

ns_status ns_apply_set_options(ns_config *config, const ns_invocation *call, ns_error *err)
{
    ns_status status = ns_apply_assignments(config, call->assignments, err);
    NS_TRY(ns_comm_agree(call->world, status == NS_OK ? ns_config_complete(config, err) : status,
                         err));
    return ns_ranks_agree_on_config(call->world, config, err);
}
