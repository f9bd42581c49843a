#include "api/workspace.h"

#include "api/ranks_agree.h"
#include "core/memory.h"
#include "data/absent.h"
#include "train/edition.h"

ns_status ns_workspace_new(ns_workspace *workspace, const nesy_config *config, ns_comm *world,
                           ns_error *err)
{
    *workspace = (ns_workspace){world, ns_session_started(config->session), config->family,
                                .family = ns_family_of(config)};
    return ns_config_finalize(&workspace->config, config, err);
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

const char *ns_why_unread(const ns_workspace *workspace, const char *key)
{
    if (ns_key_matches(key, "threads device gpu.* comm.* data.cache egp.cache"))
        return NULL;
    if (workspace->purpose >= NS_TO_EVALUATE && ns_key_matches(key, "name family defaults"))
        return "the run has its own";
    return workspace->family->unread(workspace->task, workspace->config, workspace->purpose, key);
}

/* The value that an opened or resumed run has already changes nothing, and passes. */
static ns_status find_unread(const ns_workspace *workspace, ns_error *err)
{
    const ns_config *config = workspace->config, *own = workspace->own;
    const ns_key *key;
    for (int i = 0; (key = ns_config_key(config, i)) != NULL; i++) {
        if (!ns_config_is_assigned(config, key->name) ||
            (own && ns_config_same(own, config, key->name)))
            continue;
        const char *why = ns_why_unread(workspace, key->name);
        if (why)
            return ns_fail_unread(key->name, why, err);
    }
    return NS_OK;
}

static ns_status refuse_unread(const ns_workspace *w, ns_error *err)
{
    return ns_comm_agree(w->world,
                         w->world->rank == 0 && !w->in_sweep ? find_unread(w, err) : NS_OK, err);
}

static ns_status open_run(ns_workspace *w, const char *folder, ns_error *err)
{
    NS_TRY(ns_folder_read_config(&w->own, folder, w->config, err));
    NS_TRY(ns_check_unedited(folder, w->own, err));
    NS_TRY(find_unread(w, err));
    return w->family->restore ? w->family->restore(w->config, folder, err) : NS_OK;
}

ns_status ns_workspace_open(ns_workspace *workspace, const nesy_config *config, ns_comm *world,
                            ns_config_purpose purpose, const char *resumed, ns_error *err)
{
    NS_TRY(ns_comm_agree(world, ns_workspace_new(workspace, config, world, err), err));
    workspace->purpose = purpose;
    NS_TRY(ns_ranks_agree_on_config(world, workspace->config, err));
    if (purpose >= NS_TO_EVALUATE) {
        NS_TRY(ns_comm_agree(world, ns_require_run(config, err), err));
        return ns_comm_agree(world, open_run(workspace, config->run, err), err);
    }
    if (resumed && world->rank == 0 && ns_folder_holds_work(resumed))
        ns_folder_read_config(&workspace->own, resumed, workspace->config,
                              &(ns_error){""}); /* resuming reports a fault */
    return refuse_unread(workspace, err);
}

static ns_status load_task(ns_workspace *workspace, bool in_outline, ns_error *err)
{
    ns_comm *world = workspace->world;
    const ns_family *family = workspace->family;
    world->timeout = ns_run_settings_from(workspace->config).timeout;
    workspace->task = ns_alloc(1, family->task_size);
    ns_status status = in_outline ? family->outline(workspace->task, workspace->config, world, err)
                                  : family->load(workspace->task, workspace->config,
                                                 workspace->purpose, world, err);
    if (status == NS_BAD_INPUT)
        ns_advise_on_absent_data(workspace->config, err);
    NS_TRY(status);
    if (workspace->purpose == NS_TO_TRAIN) {
        NS_TRY(refuse_unread(workspace, err));
        NS_TRY(family->ready(workspace->task, world, err));
    }
    return NS_OK;
}

ns_status ns_workspace_outline(ns_workspace *workspace, ns_error *err)
{
    return load_task(workspace, true, err);
}

ns_status ns_workspace_load(ns_workspace *workspace, ns_error *err)
{
    NS_TRY(load_task(workspace, false, err));
    workspace->digest = workspace->family->digest(workspace->task);
    return ns_ranks_agree_on_data(workspace->world, &workspace->digest, err);
}

void ns_workspace_result(const ns_workspace *workspace, nesy_format format, char **result)
{
    ns_text_builder text;
    FILE *out = ns_text_begin(&text);
    if (workspace->world->rank == 0 && ns_wants_json(format))
        fputs(workspace->metrics, out);
    if (workspace->world->rank == 0 && ns_wants_text(format))
        workspace->family->summarise(workspace->task, out);
    ns_share_result(workspace->world, &text, result);
}
