#include <sys/stat.h>

#include "cli/workspace.h"
#include "core/memory.h"
#include "data/images/load.h"
#include "grounding/output/questions.h"
#include "grounding/output/shortcuts.h"
#include "train/held_out.h"

static ns_status audit_config(ns_grounding_task *task, ns_workspace *w, ns_error *err)
{
    const ns_invocation *call = w->call;
    bool reads_data = !call->flags[NS_FLAG_ALL_WORLDS];
    NS_TRY(ns_knowledge_from_config(&task->knowledge, w->config, err));
    const ns_vocabulary *vocabulary = &task->knowledge.vocabulary;
    int values = ns_first_value(vocabulary, vocabulary->concepts);
    if (values > NS_MAX_SOURCES)
        return ns_config_fail(w->config, "knowledge.concepts", err,
                              "they have %d values together, and the audit takes at most %d",
                              values, NS_MAX_SOURCES);
    if (reads_data)
        NS_TRY(ns_dataset_load(&task->dataset, w->config, &task->knowledge, call->world, err));
    ns_identifiability audit = ns_audit_task(&task->knowledge, reads_data ? &task->dataset : NULL,
                                             ns_config_int(w->config, "egp.naming_budget"));
    ns_print_task_audit(stdout, &audit, call->flags[NS_FLAG_JSON]);
    ns_identifiability_free(&audit);
    return NS_OK;
}

/* The verdict takes validation as held out. */
static ns_status check_validation(const ns_grounding_task *task, ns_workspace *w, ns_error *err)
{
    const char *folder = w->call->operand;
    w->digest = ns_grounding_task_digest(task);
    ns_provenance run;
    ns_status status = ns_provenance_read(&run, folder, err);
    if (status == NS_OK)
        status = ns_check_unseen(&run, folder, w->config, &w->digest, NS_VALIDATION, err);
    ns_provenance_free(&run);
    return status;
}

static ns_status audit_run(ns_grounding_task *task, ns_workspace *w, ns_error *err)
{
    const ns_invocation *call = w->call;
    /* Wherever the run trained, unless --set says otherwise. */
    NS_TRY(ns_config_set(w->config, "device=cpu", err));
    NS_TRY(ns_apply_assignments(w->config, call, err));
    NS_TRY(w->family->restore(w->config, call->operand, err));
    NS_TRY(ns_grounding_prepare(task, w->config, call->world, err));
    NS_TRY(check_validation(task, w, err));
    NS_TRY(ns_context_open(&w->context, w->config, call->world, err));
    ns_outcome outcome;
    ns_status status = ns_grounding_judge(task, &w->context, call->operand, &outcome, err);
    if (status == NS_OK && call->flags[NS_FLAG_FORMAT])
        ns_write_questions_csv(stdout, task, &outcome.verdict);
    else if (status == NS_OK)
        ns_print_run_audit(stdout, task, &outcome, ns_config_int(w->config, "egp.naming_budget"),
                           call->flags[NS_FLAG_JSON]);
    ns_outcome_free(&outcome);
    return status;
}

static ns_status check_flags(const ns_invocation *call, bool is_run, ns_error *err)
{
    const char *format = call->flags[NS_FLAG_FORMAT];
    if (format && strcmp(format, "csv") != 0)
        return ns_fail(err, NS_BAD_INPUT, "--format is %.80s; expected csv", format);
    if (format && call->flags[NS_FLAG_JSON])
        return ns_fail(err, NS_BAD_INPUT, "give --json or --format, not both");
    if (format && !is_run)
        return ns_fail(err, NS_BAD_INPUT, "--format csv names pictures, which needs a run folder");
    if (call->flags[NS_FLAG_ALL_WORLDS] && is_run)
        return ns_fail(err, NS_BAD_INPUT, "--all-worlds needs a config, such as %s/%s",
                       call->operand, NS_RUN_CONFIG);
    return NS_OK;
}

static ns_status audit(const ns_invocation *call, ns_error *err)
{
    struct stat about;
    bool is_run = stat(call->operand, &about) == 0 && S_ISDIR(about.st_mode);
    NS_TRY(check_flags(call, is_run, err));
    ns_workspace w;
    ns_grounding_task task = {0};
    ns_status status =
        is_run ? ns_workspace_of_run(&w, call, call->operand, NS_TO_AUDIT_RUN, err)
               : ns_workspace_of_config(&w, call, call->operand, NS_TO_AUDIT_CONFIG, err);
    if (status == NS_OK && w.family != &ns_grounding_family)
        status = ns_config_fail(w.config, "family", err, "nesy audit is for grounding tasks");
    if (status == NS_OK)
        status = (is_run ? audit_run : audit_config)(&task, &w, err);
    ns_grounding_task_free(&task);
    ns_workspace_free(&w);
    return status;
}

static ns_status run_audit(const ns_invocation *call, ns_error *err)
{
    return ns_on_first_rank(call, audit, err);
}

const ns_command ns_audit_command = {
    .name = "audit",
    .summary = "count the reasoning shortcuts, and say what would remove them",
    .operand = "CONF|RUN",
    .flags = 1U << NS_FLAG_ALL_WORLDS | 1U << NS_FLAG_FORMAT,
    .help =
        "Counts and lists the wrong readings of the concepts that keep every training label, and\n"
        "suggests the fewest concept labels or examples that leave only the right one. For the\n"
        "config file CONF it supposes perfect perception. For the run folder RUN it judges the\n"
        "trained model, reads no true concept, and names the pictures to label; --format csv\n"
        "prints those as a file for data.concept_labels.",
    .run = run_audit,
};
