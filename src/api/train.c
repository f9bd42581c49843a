#include "api/train.h"

#include "api/context.h"
#include "core/memory.h"
#include "core/stop.h"
#include "train/edition.h"
#include "train/held_out.h"

#define MAX_METRICS (64 << 20)

static const char *path_of(const ns_config *config, const char *key)
{
    return ns_config_has(config, key) ? ns_config_text(config, key) : "";
}

/* The new run would replace what it needs again when it resumes. */
static ns_status check_source(const ns_config *config, const char *key, const char *folder,
                              ns_error *err)
{
    if (!*path_of(config, key))
        return NS_OK;
    char *from = ns_absolute_path(path_of(config, key)), *to = ns_absolute_path(folder);
    char *aside = ns_run_path(to, NS_RUN_REPLACED);
    bool same = strcmp(from, to) == 0 || strcmp(from, aside) == 0;
    free(from);
    free(to);
    free(aside);
    return same ? ns_config_fail(config, key, err, "is the folder to write; give --out another")
                : NS_OK;
}

static ns_status check_sources(const ns_config *config, const char *folder, ns_error *err)
{
    NS_TRY(check_source(config, "train.init", folder, err));
    return check_source(config, "model.pretrained", folder, err);
}

/* What the first weights have learned from is not held out from this run either. */
static ns_status read_init(ns_provenance *earlier, const ns_workspace *w, ns_error *err)
{
    const char *init = path_of(w->config, "train.init");
    if (!*init ||
        (ns_provenance_read(earlier, init, err) == NS_OK &&
         ns_check_unseen(earlier, init, w->config, &w->digest, NS_SPLITS - 1, err) == NS_OK))
        return NS_OK;
    return ns_config_blame(w->config, "train.init", err);
}

static ns_status train(ns_workspace *w, ns_run *run, ns_provenance *earlier, const char *folder,
                       ns_run_mode mode, ns_error *err)
{
    const ns_family *family = w->family;
    ns_comm *world = w->world;
    if (mode == NS_RUN_RESUME)
        ns_edition_adopt(w->config, folder, world);
    NS_TRY(ns_comm_agree(world, ns_check_batch_feeds(w->config, world->size, err), err));
    NS_TRY(ns_comm_agree(world, check_sources(w->config, folder, err), err));
    NS_TRY(ns_workspace_load(w, err));
    if (w->pause_epoch > 0 && w->digest.counts[NS_VALIDATION] == 0)
        return ns_fail(err, NS_BAD_INPUT, "%s: halving needs validation data, and it has none",
                       folder);
    NS_TRY(ns_comm_agree(world, world->rank == 0 ? read_init(earlier, w, err) : NS_OK, err));
    NS_TRY(ns_context_open(&w->context, w->config, world, err));
    ns_run_request request = {folder,          mode,          w->config, &w->digest, earlier,
                              family->columns, w->pause_epoch};
    NS_TRY(ns_run_open(run, &w->context, &request, err));
    if (run->resumption.finished)
        return NS_OK;
    ns_context_announce(&w->context);
    NS_TRY(family->train(w->task, run, err));
    double seconds = ns_now() - w->started;
    w->metrics = family->metrics(w->task, &w->context, seconds);
    NS_TRY(ns_run_finish(run, w->metrics, err));
    ns_log("finished in %.1f s; the run is in %s\n", seconds, folder);
    return NS_OK;
}

ns_status ns_workspace_train(ns_workspace *workspace, const char *folder, ns_run_mode mode,
                             ns_error *err)
{
    ns_run run = {0};
    ns_provenance earlier = {0};
    ns_status status = train(workspace, &run, &earlier, folder, mode, err);
    ns_run_note_attempt(&run, ns_now() - workspace->started, status, err);
    workspace->begun = run.begun;
    workspace->paused = run.paused;
    ns_run_close(&run);
    ns_provenance_free(&earlier);
    if (status == NS_OK || status == NS_STOPPED || workspace->world->rank != 0)
        return status;
    if (workspace->begun)
        ns_mention_replaced(folder, err);
    if (workspace->begun || workspace->in_sweep)
        ns_folder_note_failure(folder, workspace->config, err);
    return status;
}

static ns_status report_finished(ns_comm *world, const char *folder, nesy_format format,
                                 char **result, ns_error *err)
{
    ns_log("%s is finished already; raise train.epochs to train on", folder);
    char *path = ns_run_path(folder, NS_RUN_METRICS), *metrics = NULL;
    size_t size;
    bool reads = world->rank == 0 && ns_wants_json(format);
    ns_status status = ns_comm_agree(
        world, reads ? ns_read_file(path, MAX_METRICS, &metrics, &size, err) : NS_OK, err);
    ns_text_builder text;
    fputs(metrics ? metrics : "", ns_text_begin(&text));
    ns_share_result(world, &text, status == NS_OK ? result : NULL);
    free(metrics);
    free(path);
    return status;
}

typedef struct {
    const nesy_config *config;
    const char *folder;
    ns_run_mode mode;
    nesy_format format;
    char **result;
} request;

static ns_status open_and_train(ns_workspace *w, const request *r, ns_error *err)
{
    ns_comm *world = r->config->session->world;
    NS_TRY(ns_workspace_open(w, r->config, world, NS_TO_TRAIN,
                             r->mode == NS_RUN_RESUME ? r->folder : NULL, err));
    ns_status status = ns_workspace_train(w, r->folder, r->mode, err);
    if (status == NS_STOPPED)
        ns_error_set(err, "%s; %s", err->message,
                     r->mode == NS_RUN_OVERWRITE && !w->begun ? "the run there is as it was"
                                                              : "--resume continues it");
    NS_TRY(status);
    if (!w->metrics)
        return report_finished(world, r->folder, r->format, r->result, err);
    ns_workspace_result(w, r->format, r->result);
    return NS_OK;
}

static ns_status serve(void *arguments, ns_error *err)
{
    ns_workspace workspace = {0};
    ns_status status = open_and_train(&workspace, arguments, err);
    ns_workspace_free(&workspace);
    if (status == NS_OK || status == NS_STOPPED)
        ns_stop_forget();
    return status;
}

nesy_status nesy_train(const nesy_config *config, const char *folder, nesy_train_mode mode,
                       nesy_format format, char **result)
{
    static const ns_run_mode modes[] = {[NESY_NEW] = NS_RUN_NEW,
                                        [NESY_RESUME] = NS_RUN_RESUME,
                                        [NESY_OVERWRITE] = NS_RUN_OVERWRITE};
    if (result)
        *result = NULL;
    if (!config)
        return ns_refuse_argument(__func__, "the config is NULL");
    bool known = (unsigned)mode < (unsigned)NS_COUNT(modes);
    const char *fault = !folder || !*folder ? "there is no folder"
                        : !known            ? "the mode is no nesy_train_mode"
                                            : ns_format_fault(format);
    return ns_call_collectively(
        config->session, fault, serve,
        &(request){config, folder, known ? modes[mode] : NS_RUN_NEW, format, result},
        "nesy_train(%s, mode %d, format %d)", folder ? folder : "", mode, format);
}
