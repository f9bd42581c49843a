/* Grounding models as a family. */
#include "cli/family.h"
#include "core/log.h"
#include "core/memory.h"
#include "grounding/methods.h"
#include "report/metrics.h"
#include "report/questions.h"
#include "report/summary.h"

typedef struct {
    const ns_config *config;
    ns_task task;
    ns_outcome outcome;
} grounding;

static ns_status load(void *task, const ns_config *config, ns_comm *host, ns_error *err)
{
    grounding *self = task;
    self->config = config;
    return ns_grounding_prepare(&self->task, config, host, err);
}

static void release(void *task)
{
    grounding *self = task;
    ns_outcome_free(&self->outcome);
    ns_task_free(&self->task);
}

static uint64_t fingerprint(const void *task)
{
    return ns_task_fingerprint(&((const grounding *)task)->task);
}

static void describe(const void *task, ns_status loaded, bool as_json, FILE *out)
{
    const grounding *self = task;
    if (loaded != NS_OK)
        return;
    if (as_json) {
        char *json = ns_task_json(&self->task);
        fputs(json, out);
        free(json);
    } else {
        ns_print_task(out, &self->task);
    }
}

static void announce_verdict(const ns_task *task, const ns_naming *naming)
{
    char *text = ns_verdict_text(task, naming);
    ns_log("%s", text);
    free(text);
}

static ns_status write_questions(const grounding *self, const char *folder, ns_error *err)
{
    size_t size;
    uint8_t *png = ns_questions_png(&self->task, &self->outcome.naming, &size);
    if (!png)
        return NS_OK;
    ns_output output;
    ns_status status = ns_folder_open_output(folder, NS_RUN_QUESTIONS, &output, err);
    if (status == NS_OK) {
        fwrite(png, 1, size, output.stream);
        status = ns_output_commit(&output, err);
    }
    free(png);
    return status;
}

static ns_status train(void *task, ns_run *run, ns_error *err)
{
    grounding *self = task;
    NS_TRY(
        ns_grounding_train(&self->task, self->config, run, announce_verdict, &self->outcome, err));
    if (self->outcome.proxy_count == 0)
        return NS_OK;
    ns_comm *host = run->context->host;
    NS_TRY(ns_comm_agree(
        host, host->rank == 0 ? write_questions(self, run->request.folder, err) : NS_OK, err));
    char *table = ns_clusters_csv(&self->task, self->outcome.proxies);
    ns_status status = ns_run_write(run, NS_RUN_CLUSTERS, table, err);
    free(table);
    return status;
}

static ns_status evaluate(void *task, const ns_context *context, const char *folder, ns_error *err)
{
    grounding *self = task;
    char *path = ns_run_path(folder, NS_RUN_MODEL);
    ns_status status = ns_grounding_evaluate(&self->task, context, path, &self->outcome, err);
    free(path);
    return status;
}

static char *metrics(const void *task, const ns_context *context, double total_seconds)
{
    const grounding *self = task;
    return ns_metrics_json(context, &self->task, &self->outcome, total_seconds);
}

static void summarise(const void *task, FILE *out)
{
    const grounding *self = task;
    ns_print_outcome(out, &self->task, &self->outcome);
}

const ns_family ns_grounding_family = {.new_config = ns_grounding_config,
                                       .task_size = sizeof(grounding),
                                       .score = "acc_y",
                                       .pair_term = true,
                                       .load = load,
                                       .release = release,
                                       .fingerprint = fingerprint,
                                       .describe = describe,
                                       .train = train,
                                       .evaluate = evaluate,
                                       .metrics = metrics,
                                       .summarise = summarise};
