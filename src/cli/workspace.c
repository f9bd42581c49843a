#include "cli/workspace.h"

#include "core/log.h"
#include "core/memory.h"
#include "train/edition.h"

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
    *workspace = (ns_workspace){.call = call, .started = sweep ? ns_now() : call->started};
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
    if (workspace->family->settle_config)
        workspace->family->settle_config(config);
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
    ns_context_close(&workspace->context);
    ns_config_free(workspace->config);
    *workspace = (ns_workspace){0};
}

ns_status ns_workspace_of_config(ns_workspace *workspace, const ns_invocation *call,
                                 const char *path, ns_error *err)
{
    return ns_comm_agree(call->world, ns_workspace_configure(workspace, call, path, NULL, 0, err),
                         err);
}

static ns_status find_model(const char *folder, ns_error *err)
{
    if (!ns_folder_has(folder, NS_RUN_CONFIG))
        return ns_fail(err, NS_BAD_INPUT, "%s: not a run folder: it has no %s", folder,
                       NS_RUN_CONFIG);
    if (!ns_folder_has(folder, NS_RUN_MODEL))
        return ns_fail(err, NS_BAD_INPUT, "%s: has no %s yet; finish it with nesy train --resume",
                       folder, NS_RUN_MODEL);
    return NS_OK;
}

ns_status ns_workspace_of_run(ns_workspace *workspace, const ns_invocation *call,
                              const char *folder, ns_error *err)
{
    *workspace = (ns_workspace){0};
    NS_TRY(ns_comm_agree(call->world, find_model(folder, err), err));
    char *path = ns_run_path(folder, NS_RUN_CONFIG);
    ns_status status = ns_workspace_of_config(workspace, call, path, err);
    free(path);
    /* The run's model file holds its backbone, so the folder that it came from may be gone. */
    ns_config *config = workspace->config;
    if (status == NS_OK && ns_config_has(config, "model.pretrained") &&
        *ns_config_text(config, "model.pretrained"))
        ns_config_set_text(config, "model.pretrained", folder);
    return status;
}

ns_status ns_workspace_load(ns_workspace *workspace, ns_error *err)
{
    ns_comm *world = workspace->call->world;
    ns_set_timeout(world, workspace->config);
    workspace->task = ns_alloc(1, workspace->family->task_size);
    return workspace->family->load(workspace->task, workspace->config, world, err);
}

/* The new run would replace the one that it needs again when it resumes. */
static ns_status check_init(const ns_config *config, const char *folder, ns_error *err)
{
    if (!ns_config_has(config, "train.init") || !*ns_config_text(config, "train.init"))
        return NS_OK;
    char *from = ns_absolute_path(ns_config_text(config, "train.init")),
         *to = ns_absolute_path(folder);
    bool same = strcmp(from, to) == 0;
    free(from);
    free(to);
    return same ? ns_config_fail(config, "train.init", err,
                                 "is the folder to write; give --out another")
                : NS_OK;
}

static ns_status train(ns_workspace *w, ns_run *run, const char *folder, ns_run_mode mode,
                       ns_error *err)
{
    const ns_family *family = w->family;
    if (mode == NS_RUN_RESUME)
        ns_edition_adopt(w->config, folder, w->call->world);
    NS_TRY(ns_comm_agree(w->call->world, check_init(w->config, folder, err), err));
    NS_TRY(ns_workspace_load(w, err));
    NS_TRY(family->ready(w->task, w->call->world, err));
    NS_TRY(ns_context_open(&w->context, w->config, w->call->world, err));
    ns_run_request request = {
        folder, mode, w->config, family->fingerprint(w->task), family->score, family->pair_term};
    NS_TRY(ns_run_open(run, &w->context, &request, err));
    if (run->finished)
        return NS_OK;
    ns_context_announce(&w->context);
    NS_TRY(family->train(w->task, run, err));
    double seconds = ns_now() - w->started;
    w->metrics = family->metrics(w->task, &w->context, seconds);
    NS_TRY(ns_run_write(run, NS_RUN_METRICS, w->metrics, err));
    ns_log("finished in %.1f s; the run is in %s\n", seconds, folder);
    return NS_OK;
}

ns_status ns_workspace_train(ns_workspace *workspace, const char *folder, ns_run_mode mode,
                             bool note_refusals, ns_error *err)
{
    ns_run run = {0};
    ns_status status = train(workspace, &run, folder, mode, err);
    ns_run_note_attempt(&run, ns_now() - workspace->started, status, err);
    bool notes = run.begun || (note_refusals && workspace->call->world->rank == 0);
    ns_run_close(&run);
    if (notes && status != NS_OK && status != NS_STOPPED)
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
