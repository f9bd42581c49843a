/* Runs the checks of selftest/ and reports them. */
#include "selftest/selftest.h"
#include "api/context.h"
#include "cli/command.h"
#include "core/text.h"
#include "grounding/config.h"
#include "grounding/output/metrics.h"
#include "selftest/synthetic.h"

typedef struct {
    const ns_context *context;
    uint64_t seed;
    int first, end; /* the indices of the checks that were asked for */
    bool print_table;
    ns_json *json;
    int count, failures;
    const char *first_failure;
} selftest;

static ns_status find_check(const char *option, const char *name, int *index, ns_error *err)
{
    ns_suggestion suggestion = {.word = name};
    for (*index = 0; ns_check_at(*index); ++*index) {
        if (strcmp(ns_check_at(*index)->name, name) == 0)
            return NS_OK;
        ns_suggest(&suggestion, ns_check_at(*index)->name);
    }
    return ns_fail(err, NS_BAD_INPUT, "%s %.80s: no such check; did you mean %s?", option, name,
                   suggestion.nearest);
}

static ns_status choose_checks(selftest *s, const ns_invocation *call, ns_error *err)
{
    const char *only = call->flags[NS_FLAG_ONLY], *from = call->flags[NS_FLAG_FROM];
    if (only && from)
        return ns_fail(err, NS_BAD_INPUT, "give --only or --from, not both");
    if (only || from)
        NS_TRY(find_check(only ? "--only" : "--from", only ? only : from, &s->first, err));
    s->end = s->first + 1;
    while (!only && ns_check_at(s->end))
        s->end++;
    return NS_OK;
}

static void add_to_json(ns_json *json, const ns_check *check, const ns_check_result *result)
{
    ns_json_object(json, check->name);
    ns_json_bool(json, "passed", result->passed);
    ns_json_real(json, "error", result->worst.error);
    ns_json_real(json, "tolerance", check->tolerance);
    ns_json_int(json, "draws", result->draws);
    ns_json_int(json, "worst_rank", result->rank);
    ns_json_text(json, "worst_variant", result->worst.variant);
    ns_json_end_object(json);
}

static void print_result(const ns_check *check, const ns_check_result *result)
{
    const char *variant = result->worst.variant;
    printf("%9.2g %10g  ", result->worst.error, check->tolerance);
    if (result->passed)
        printf("ok\n");
    else
        printf("FAIL on rank %d%s%s\n", result->rank, *variant ? ": " : "", variant);
}

static void run_check(selftest *s, const ns_check *check)
{
    /* The name goes out first, to show which check hung or crashed. */
    if (s->print_table) {
        printf("%-24s ", check->name);
        fflush(stdout);
    }
    if (check->needs == NS_NEEDS_SM80 && s->context->backend->only_fp32) {
        if (s->print_table)
            printf("%20s  skipped: a GPU has neither TF32 nor bfloat16\n", "");
        else
            ns_log("%s is skipped: a GPU has neither TF32 nor bfloat16", check->name);
        return;
    }
    ns_check_result result = ns_check_run(check, s->context, s->seed);
    if (s->print_table)
        print_result(check, &result);
    if (result.draws > 1)
        ns_log("%s drew its inputs %d times, since rounding decided the result", check->name,
               result.draws);
    add_to_json(s->json, check, &result);
    s->count++;
    if (!result.passed && s->failures++ == 0)
        s->first_failure = check->name;
}

static bool tests_gpu(const selftest *s)
{
    return strcmp(s->context->backend->name, "cpu") != 0;
}

static bool can_run(const selftest *s, const ns_check *check)
{
    return check->needs == NS_NEEDS_NOTHING || tests_gpu(s);
}

static void list_checks(const selftest *s, bool as_json)
{
    ns_json *json = ns_json_new(true);
    ns_json_array(json, "checks");
    for (int i = s->first; i < s->end; i++) {
        if (!can_run(s, ns_check_at(i)))
            continue;
        ns_json_text(json, NULL, ns_check_at(i)->name);
        if (!as_json)
            puts(ns_check_at(i)->name);
    }
    ns_json_end_array(json);
    char *text = ns_json_finish(json);
    if (as_json)
        fputs(text, stdout);
    free(text);
}

static void print_closing_line(const selftest *s)
{
    printf("%d of %s passed on %s, ", s->count - s->failures, ns_plural(s->count, "check").text,
           ns_plural(s->context->host->size, "rank").text);
    if (tests_gpu(s))
        printf("with %s.\n", s->context->backend->description);
    else
        printf("on the CPU. No GPU was tested.\n");
}

static ns_status run_checks(selftest *s, const ns_invocation *call, ns_error *err)
{
    bool speaks = call->world->rank == 0, as_json = call->flags[NS_FLAG_JSON];
    s->print_table = speaks && !as_json;
    s->json = ns_json_for(s->context);
    ns_context_announce(s->context);
    if (s->print_table)
        printf("%-24s %9s %10s  %s\n", "check", "error", "tolerance", "result");
    ns_json_object(s->json, "checks");
    for (int i = s->first; i < s->end; i++) {
        if (can_run(s, ns_check_at(i)))
            run_check(s, ns_check_at(i));
    }
    ns_json_end_object(s->json);
    ns_json_bool(s->json, "gpu_tested", tests_gpu(s));
    ns_json_bool(s->json, "passed", s->failures == 0);
    char *text = ns_json_finish(s->json);
    if (s->print_table)
        print_closing_line(s);
    else if (speaks)
        fputs(text, stdout);
    free(text);
    if (s->failures > 0)
        return ns_fail(err, NS_FAILED, "%s failed; the first was %s",
                       ns_plural(s->failures, "check").text, s->first_failure);
    return NS_OK;
}

static ns_status open_and_run(ns_context *context, ns_config *config, const ns_invocation *call,
                              ns_error *err)
{
    selftest s = {.context = context};
    NS_TRY(ns_comm_agree(call->world, choose_checks(&s, call, err), err));
    NS_TRY(ns_synthetic_preset(config, err));
    NS_TRY(ns_apply_set_options(config, call, err));
    NS_TRY(ns_context_open(context, config, call->world, err));
    const ns_check *first = ns_check_at(s.first);
    if (!can_run(&s, first))
        return ns_fail(err, NS_BAD_INPUT, "%s %s: this check needs a GPU",
                       call->flags[NS_FLAG_ONLY] ? "--only" : "--from", first->name);
    if (call->flags[NS_FLAG_LIST_CHECKS]) {
        if (call->world->rank == 0)
            list_checks(&s, call->flags[NS_FLAG_JSON]);
        return NS_OK;
    }
    ns_backend_set_mode(context->backend, (ns_gpu_mode){0});
    s.seed = (uint64_t)ns_config_int(config, "seed");
    return run_checks(&s, call, err);
}

static ns_status run_selftest(const ns_invocation *call, ns_error *err)
{
    ns_config *config = ns_grounding_config();
    ns_context context = {0};
    ns_status status = open_and_run(&context, config, call, err);
    ns_context_close(&context);
    ns_config_free(config);
    return status;
}

const ns_command ns_selftest_command = {
    .name = "selftest",
    .summary = "check that this machine's devices and network compute correctly",
    .flags = NS_BIT(NS_FLAG_ONLY) | NS_BIT(NS_FLAG_FROM) | NS_BIT(NS_FLAG_LIST_CHECKS),
    .help =
        "Compares every operation of the device with plain CPU code, every collective with its\n"
        "known answer, and short trainings over all ranks with the same on one rank. Run it\n"
        "alone or under mpirun or srun; it needs no files. It exits with 1 if a check fails.\n"
        "\n"
        "An error is the largest difference in an output over its largest reference value, on the\n"
        "worst rank. A mismatch in integers or bytes counts as 1. For advance_chains the error is\n"
        "the share of chains that differ. Trainings compare what each parameter has changed by.\n"
        "Encoders have a wider tolerance because Adam magnifies rounding. On a GPU the last "
        "checks\n"
        "try TF32, BF16 and graphs, whatever the keys under gpu say.\n"
        "\n"
        "Rounding can flip a ReLU, a match or a draw. So a check draws new inputs, up to 16 "
        "times,\n"
        "if the device repeats its result and slight noise moves the CPU's about as far. It "
        "passes\n"
        "only when one draw is within the tolerance.\n"
        "\n"
        "--set device=cuda insists on a GPU, and --set seed=N draws other inputs. The checks fix\n"
        "their own data, models and training settings. The table names each check before it runs.\n"
        "After a crash or a hang, give --from the next name that --list prints.",
    .run = run_selftest,
};
