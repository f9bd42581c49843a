/* nesy_audit: the reasoning shortcuts of a config, or the verdict on a run's model. */
#include "api/context.h"
#include "api/workspace.h"
#include "core/memory.h"
#include "core/stop.h"
#include "data/absent.h"
#include "data/images/load.h"
#include "grounding/output/questions.h"
#include "grounding/output/shortcuts.h"
#include "train/held_out.h"

typedef struct {
    const nesy_config *config;
    nesy_audit_scope scope;
    nesy_format format;
    char **result;
} request;

static ns_status audit_config(ns_grounding_task *task, ns_workspace *w, const request *r, FILE *out,
                              ns_error *err)
{
    bool reads_data = r->scope == NESY_OWN_DATA;
    NS_TRY(ns_knowledge_from_config(&task->knowledge, w->config, err));
    const ns_vocabulary *vocabulary = &task->knowledge.vocabulary;
    int values = ns_first_value(vocabulary, vocabulary->concepts);
    if (values > NS_MAX_SOURCES)
        return ns_config_fail(w->config, "knowledge.concepts", err,
                              "they have %d values together, and the audit takes at most %d",
                              values, NS_MAX_SOURCES);
    ns_status status =
        reads_data ? ns_dataset_load(&task->dataset, w->config, &task->knowledge, w->world, err)
                   : NS_OK;
    if (status == NS_BAD_INPUT)
        ns_advise_on_absent_data(w->config, err);
    NS_TRY(status);
    ns_identifiability audit = ns_audit_task(&task->knowledge, reads_data ? &task->dataset : NULL,
                                             ns_config_int(w->config, "egp.naming_budget"));
    if (ns_wants_json(r->format))
        ns_print_task_audit(out, &audit, true);
    if (ns_wants_text(r->format))
        ns_print_task_audit(out, &audit, false);
    ns_identifiability_free(&audit);
    return NS_OK;
}

/* The verdict takes validation as held out. */
static ns_status check_validation(const ns_grounding_task *task, ns_workspace *w,
                                  const char *folder, ns_error *err)
{
    w->digest = ns_grounding_task_digest(task);
    ns_provenance run;
    ns_status status = ns_provenance_read(&run, folder, err);
    if (status == NS_OK)
        status = ns_check_unseen(&run, folder, w->config, &w->digest, NS_VALIDATION, err);
    ns_provenance_free(&run);
    return status;
}

static ns_status audit_run(ns_grounding_task *task, ns_workspace *w, const request *r, FILE *out,
                           ns_error *err)
{
    /* Wherever the run trained, unless --set says otherwise. */
    if (!ns_config_is_assigned(w->config, "device"))
        NS_TRY(ns_config_set(w->config, "device=cpu", err));
    NS_TRY(ns_grounding_prepare(task, w->config, w->world, err));
    NS_TRY(check_validation(task, w, r->config->run, err));
    NS_TRY(ns_context_open(&w->context, w->config, w->world, err));
    ns_outcome outcome;
    ns_status status = ns_grounding_judge(task, &w->context, r->config->run, &outcome, err);
    if (status == NS_OK && r->format == NESY_CSV)
        ns_write_questions_csv(out, task, &outcome.verdict);
    int64_t budget = ns_config_int(w->config, "egp.naming_budget");
    if (status == NS_OK && ns_wants_json(r->format))
        ns_print_run_audit(out, task, &outcome, budget, true);
    if (status == NS_OK && ns_wants_text(r->format))
        ns_print_run_audit(out, task, &outcome, budget, false);
    ns_outcome_free(&outcome);
    return status;
}

static ns_status check_request(const request *r, ns_error *err)
{
    const char *run = r->config->run;
    if (r->format == NESY_CSV && !run)
        return ns_fail(err, NS_BAD_INPUT, "--format csv names pictures, which needs a run folder");
    if (r->scope == NESY_ALL_WORLDS && run)
        return ns_fail(err, NS_BAD_INPUT, "--all-worlds needs a config, such as %s/%s", run,
                       NS_RUN_CONFIG);
    return NS_OK;
}

static ns_status audit(const request *r, FILE *out, ns_error *err)
{
    NS_TRY(check_request(r, err));
    bool is_run = r->config->run != NULL;
    nesy_session alone;
    ns_session_alone(&alone, r->config->session);
    ns_workspace w;
    ns_grounding_task task = {0};
    ns_status status = ns_workspace_open(&w, r->config, alone.world,
                                         is_run ? NS_TO_AUDIT_RUN : NS_TO_AUDIT_CONFIG, NULL, err);
    if (status == NS_OK && w.family_id != NS_GROUNDING)
        status = ns_config_fail(w.config, "family", err, "nesy audit is for grounding tasks");
    if (status == NS_OK)
        status = (is_run ? audit_run : audit_config)(&task, &w, r, out, err);
    ns_grounding_task_free(&task);
    ns_workspace_free(&w);
    return status;
}

static ns_status serve(void *arguments, ns_error *err)
{
    const request *r = arguments;
    ns_comm *world = r->config->session->world;
    ns_text_builder text = {0};
    ns_status status = ns_await_first_rank(
        world, world->rank == 0 ? audit(r, ns_text_begin(&text), err) : NS_OK, err);
    ns_share_result(world, &text, status == NS_OK ? r->result : NULL);
    if (status == NS_STOPPED)
        ns_stop_forget();
    return status;
}

nesy_status nesy_audit(const nesy_config *config, nesy_audit_scope scope, nesy_format format,
                       char **result)
{
    if (result)
        *result = NULL;
    if (!config)
        return ns_refuse_argument(__func__, "the config is NULL");
    const char *fault = scope != NESY_OWN_DATA && scope != NESY_ALL_WORLDS
                            ? "the scope is no nesy_audit_scope"
                        : format == NESY_CSV ? NULL
                                             : ns_format_fault(format);
    return ns_call_collectively(config->session, fault, serve,
                                &(request){config, scope, format, result},
                                "nesy_audit(scope %d, format %d)", scope, format);
}
