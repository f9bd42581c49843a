#include "grounding/family.h"

#include <inttypes.h>

#include "core/log.h"
#include "core/memory.h"
#include "data/images/conformity.h"
#include "grounding/config.h"
#include "grounding/key_use.h"
#include "grounding/methods/image_decoder.h"
#include "grounding/output/choice.h"
#include "grounding/output/dropped.h"
#include "grounding/output/gallery.h"
#include "grounding/output/inference.h"
#include "grounding/output/metrics.h"
#include "grounding/output/mislabelled.h"
#include "grounding/output/naming.h"
#include "grounding/output/summary.h"
#include "grounding/run_sizes.h"

typedef struct {
    ns_grounding_task task;
    ns_outcome outcome;
} grounding;

static ns_status load(void *task, const ns_config *config, ns_config_purpose purpose NS_UNUSED,
                      ns_comm *host, ns_error *err)
{
    grounding *self = task;
    return ns_grounding_prepare(&self->task, config, host, err);
}

static ns_status outline(void *task, const ns_config *config, ns_comm *host, ns_error *err)
{
    return ns_grounding_outline(&((grounding *)task)->task, config, host, err);
}

static ns_status ready(void *task, ns_comm *host, ns_error *err)
{
    grounding *self = task;
    return ns_comm_agree(host, ns_grounding_task_ready(&self->task, err), err);
}

static ns_status inspect(void *task, ns_error *err)
{
    const grounding *self = task;
    ns_conformity c = ns_dataset_conformity(&self->task.dataset, &self->task.knowledge);
    if (2 * c.contradicting <= c.known)
        return NS_OK;
    return ns_config_fail(self->task.settings.config, "knowledge.label", err,
                          "of %s with true concepts, %" PRId64
                          " contradict their label; check the formula, the order of the objects "
                          "and the names of the values",
                          ns_plural(c.known, "example").text, c.contradicting);
}

static void release(void *task)
{
    grounding *self = task;
    ns_outcome_free(&self->outcome);
    ns_grounding_task_free(&self->task);
}

static ns_data_digest digest(const void *task)
{
    return ns_grounding_task_digest(&((const grounding *)task)->task);
}

static const char *unread(const void *task, const ns_config *config, ns_config_purpose purpose,
                          const char *key)
{
    const grounding *self = task;
    return ns_grounding_unread(config, self ? self->task.classifier.like.features : NS_UNKNOWN,
                               purpose, key);
}

static ns_run_sizes sizes(const void *task)
{
    return ns_grounding_run_sizes(&((const grounding *)task)->task);
}

static void describe(const void *task, const ns_footprint *memory, bool as_json, FILE *out)
{
    const grounding *self = task;
    if (!memory)
        return;
    if (as_json) {
        char *json = ns_grounding_task_json(&self->task, *memory);
        fputs(json, out);
        free(json);
    } else {
        ns_print_task(out, &self->task);
        ns_print_footprint(out, *memory);
    }
}

static void announce_naming(const ns_grounding_task *task, const ns_outcome *outcome)
{
    char *text = outcome->searched ? ns_choice_text(&outcome->choice) : NULL;
    if (text)
        ns_log("%s", text);
    free(text);
    text = ns_naming_text(task, &outcome->naming);
    ns_log("%s", text);
    free(text);
}

static ns_status write_images(const grounding *self, const ns_run *run, ns_error *err)
{
    NS_TRY(ns_write_gallery(run->request.folder, &self->task, &self->outcome, err));
    size_t size = 0;
    uint8_t *png = ns_symbols_png(&self->task.classifier, run->context->backend, &size);
    ns_status status =
        png ? ns_folder_write_png(run->request.folder, NS_RUN_SYMBOLS, png, size, err) : NS_OK;
    free(png);
    return status;
}

static ns_status write_table(ns_run *run, const char *file, char *table, ns_error *err)
{
    ns_status status = ns_run_write(run, file, table, err);
    free(table);
    return status;
}

static void announce_inference(const ns_grounding_task *task)
{
    char *text = ns_inference_text(&task->knowledge);
    if (task->knowledge.reasoner.inference != NS_BY_DIAGRAM)
        ns_log("knowledge: %s", text);
    if (task->relaxation.covered > 0)
        ns_log("search: covers %d of the knowledge's %s, which compile together",
               task->relaxation.covered, ns_plural(task->relaxation.parts, "part").text);
    if (task->search_skipped)
        ns_log("search: skipped, since it needs a diagram; %s",
               ns_needs_proxy(&task->settings) ? "the paper's proxy takes its place"
                                               : "the labels alone train the classifier");
    free(text);
}

static ns_status train(void *task, ns_run *run, ns_error *err)
{
    grounding *self = task;
    const ns_outcome *outcome = &self->outcome;
    ns_log_dropped(&self->task.dataset);
    announce_inference(&self->task);
    NS_TRY(ns_grounding_train(&self->task, run, announce_naming, &self->outcome, err));
    ns_comm *host = run->context->host;
    NS_TRY(ns_comm_agree(host, host->rank == 0 ? write_images(self, run, err) : NS_OK, err));
    if (outcome->trace.rows)
        NS_TRY(write_table(run, NS_RUN_TRACE, ns_trace_csv(&outcome->trace), err));
    if (outcome->suspects.listed)
        NS_TRY(write_table(run, NS_RUN_MISLABELLED,
                           ns_mislabelled_csv(&self->task, &outcome->suspects), err));
    if (outcome->proxy_count == 0)
        return NS_OK;
    return write_table(run, NS_RUN_CLUSTERS, ns_clusters_csv(&self->task, outcome->proxies), err);
}

static ns_status evaluate(void *task, const ns_context *context, const char *folder, ns_error *err)
{
    grounding *self = task;
    return ns_grounding_evaluate(&self->task, context, folder, &self->outcome, err);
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
                                       .finalize_config = ns_grounding_finalize_config,
                                       .restore = ns_grounding_restore_config,
                                       .unread = unread,
                                       .task_size = sizeof(grounding),
                                       .columns = {"acc_y", "pair_term", "pair", "proxy plain"},
                                       .load = load,
                                       .outline = outline,
                                       .ready = ready,
                                       .inspect = inspect,
                                       .release = release,
                                       .digest = digest,
                                       .sizes = sizes,
                                       .describe = describe,
                                       .train = train,
                                       .evaluate = evaluate,
                                       .metrics = metrics,
                                       .summarise = summarise};
