#include "cli/workspace.h"

#include "cli/ranks_agree.h"
#include "cli/unread_keys.h"
#include "core/log.h"
#include "core/memory.h"
#include "train/edition.h"
#include "train/held_out.h"

/* In the order of the key's choices. */
static const ns_family *const families[] = {&ns_grounding_family, &ns_neurorule_family};

static ns_status read_layers(ns_config *config, const ns_invocation *call, const char *path,
                             const ns_sweep *sweep, int cell, ns_error *err)
{
    NS_TRY(ns_config_read(config, path, err));
    if (sweep)
        NS_TRY(ns_sweep_configure(sweep, cell, config, err));
    return ns_apply_assignments(config, call, err);
}

ns_status ns_workspace_configure(ns_workspace *workspace, const ns_invocation *call,
                                 const char *config_path, const ns_sweep *sweep, int cell,
                                 ns_error *err)
{
    *workspace = (ns_workspace){
        .call = call, .started = sweep ? ns_now() : call->started, .in_sweep = sweep != NULL};
    /* The family decides which keys there are, so a first reading looks at the common ones only. */
    ns_config *common = ns_config_new();
    ns_config_declare(common, ns_run_keys);
    ns_config_ignore_unknown_keys(common);
    ns_status status = read_layers(common, call, config_path, sweep, cell, err);
    if (status == NS_OK)
        workspace->family = families[ns_config_choice(common, "family")];
    ns_config_free(common);
    NS_TRY(status);

    ns_config *config = workspace->config = workspace->family->new_config();
    NS_TRY(read_layers(config, call, config_path, sweep, cell, err));
    ns_edition_apply(config);
    if (workspace->family->finalize_config)
        workspace->family->finalize_config(config);
    if (!*ns_config_text(config, "name")) {
        char *stem = ns_path_stem(config_path);
        ns_config_set_text(config, "name", stem);
        free(stem);
    }
    return NS_OK;
}

void ns_workspace_free(ns_workspace *workspace)
{
    if (workspace->task)
        workspace->family->release(workspace->task);
    free(workspace->task);
    free(workspace->metrics);
    ns_data_digest_free(&workspace->digest);
    ns_context_close(&workspace->context);
    ns_config_free(workspace->config);
    ns_config_free(workspace->own);
    *workspace = (ns_workspace){0};
}

static ns_status configure_alike(ns_workspace *workspace, const ns_invocation *call,
                                 const char *path, ns_config_purpose purpose, ns_error *err)
{
    NS_TRY(ns_comm_agree(call->world, ns_workspace_configure(workspace, call, path, NULL, 0, err),
                         err));
    workspace->purpose = purpose;
    return ns_ranks_agree_on_config(call->world, workspace->config, err);
}

static ns_status refuse_unread(const ns_workspace *workspace, ns_error *err)
{
    ns_comm *world = workspace->call->world;
    return ns_comm_agree(
        world, world->rank == 0 && !workspace->in_sweep ? ns_refuse_unread(workspace, err) : NS_OK,
        err);
}

ns_status ns_workspace_of_config(ns_workspace *workspace, const ns_invocation *call,
                                 const char *path, ns_config_purpose purpose, ns_error *err)
{
    NS_TRY(configure_alike(workspace, call, path, purpose, err));
    const char *resumed = call->flags[NS_FLAG_RESUME] ? call->flags[NS_FLAG_OUT] : NULL;
    if (resumed && call->world->rank == 0 && ns_folder_holds_work(resumed))
        ns_folder_read_config(&workspace->own, resumed, workspace->config,
                              &(ns_error){""}); /* resuming reports a fault */
    return refuse_unread(workspace, err);
}

static ns_status find_model(const char *folder, ns_error *err)
{
    if (!ns_folder_has(folder, NS_RUN_CONFIG))
        return ns_fail(err, NS_BAD_INPUT, "%s: not a run folder: it has no %s", folder,
                       NS_RUN_CONFIG);
    if (ns_folder_has(folder, NS_RUN_MODEL))
        return NS_OK;
    ns_error_set(err, "%s: has no %s yet; finish it with nesy train --resume", folder,
                 NS_RUN_MODEL);
    ns_mention_replaced(folder, err);
    return NS_BAD_INPUT;
}

static ns_status adopt_run(ns_workspace *workspace, const char *folder, ns_error *err)
{
    NS_TRY(ns_folder_read_config(&workspace->own, folder, workspace->config, err));
    NS_TRY(ns_check_unedited(folder, workspace->own, err));
    NS_TRY(ns_refuse_unread(workspace, err));
    const ns_family *family = workspace->family;
    return family->restore ? family->restore(workspace->config, folder, err) : NS_OK;
}

ns_status ns_workspace_of_run(ns_workspace *workspace, const ns_invocation *call,
                              const char *folder, ns_config_purpose purpose, ns_error *err)
{
    *workspace = (ns_workspace){0};
    NS_TRY(ns_comm_agree(call->world, find_model(folder, err), err));
    char *path = ns_run_path(folder, NS_RUN_CONFIG);
    ns_status status = configure_alike(workspace, call, path, purpose, err);
    free(path);
    NS_TRY(status);
    return ns_comm_agree(call->world, adopt_run(workspace, folder, err), err);
}

ns_status ns_workspace_load(ns_workspace *workspace, ns_error *err)
{
    ns_comm *world = workspace->call->world;
    const ns_family *family = workspace->family;
    ns_set_timeout(world, workspace->config);
    workspace->task = ns_alloc(1, family->task_size);
    NS_TRY(family->load(workspace->task, workspace->config, world, err));
    if (workspace->purpose == NS_TO_TRAIN) {
        NS_TRY(refuse_unread(workspace, err));
        NS_TRY(family->ready(workspace->task, world, err));
    }
    workspace->digest = family->digest(workspace->task);
    return ns_ranks_agree_on_data(world, &workspace->digest, err);
}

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
    ns_comm *world = w->call->world;
    if (mode == NS_RUN_RESUME)
        ns_edition_adopt(w->config, folder, world);
    NS_TRY(ns_comm_agree(world, check_sources(w->config, folder, err), err));
    NS_TRY(ns_workspace_load(w, err));
    NS_TRY(ns_comm_agree(world, world->rank == 0 ? read_init(earlier, w, err) : NS_OK, err));
    NS_TRY(ns_context_open(&w->context, w->config, world, err));
    ns_run_request request = {folder, mode, w->config, &w->digest, earlier, family->columns};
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
    ns_run_close(&run);
    ns_provenance_free(&earlier);
    if (status == NS_OK || status == NS_STOPPED || workspace->call->world->rank != 0)
        return status;
    if (workspace->begun)
        ns_mention_replaced(folder, err);
    if (workspace->begun || workspace->in_sweep)
        ns_folder_note_failure(folder, workspace->config, err);
    return status;
}

void ns_workspace_print(const ns_workspace *workspace)
{
    if (workspace->call->world->rank != 0)
        return;
    if (workspace->call->flags[NS_FLAG_JSON])
        fputs(workspace->metrics, stdout);
    else
        workspace->family->summarise(workspace->task, stdout);
}
