/* nesy_evaluate: scores a run's model on data that it has not learned from. */
#include "api/context.h"
#include "api/workspace.h"
#include "core/stop.h"
#include "train/held_out.h"

/* Without the assignments. Collective; rank 0's answer counts. */
static bool own_data_is_intact(const nesy_config *run)
{
    ns_comm *world = run->session->world;
    nesy_config *bare;
    ns_workspace own = {0};
    ns_error ignored;
    bool intact = ns_config_of_run(&bare, run->session, run->run, NULL, &ignored) == NS_OK &&
                  ns_workspace_open(&own, bare, world, NS_TO_EVALUATE, NULL, &ignored) == NS_OK &&
                  ns_workspace_load(&own, &ignored) == NS_OK && world->rank == 0 &&
                  !ns_differs_from_checkpoint(run->run, &own.digest);
    ns_workspace_free(&own);
    nesy_config_free(bare);
    return intact;
}

static ns_status check_data(const ns_workspace *w, const nesy_config *config, ns_error *err)
{
    ns_comm *world = w->world;
    const char *folder = config->run;
    ns_provenance run = {0};
    ns_status status = world->rank == 0 ? ns_provenance_read(&run, folder, err) : NS_OK;
    if (status == NS_OK && run.settings)
        status = ns_check_held_out(&run, folder, w->config, w->own, &w->digest, err);
    bool differs = world->rank == 0 && status == NS_OK && !run.settings &&
                   ns_differs_from_checkpoint(folder, &w->digest);
    ns_provenance_free(&run);
    world->broadcast(world, &differs, sizeof differs, 0);
    bool intact = differs && own_data_is_intact(config);
    if (differs && world->rank == 0)
        status = ns_check_without_provenance(folder, w->config, w->own, intact, err);
    return ns_comm_agree(world, status, err);
}

typedef struct {
    const nesy_config *run;
    nesy_format format;
    char **result;
} request;

static ns_status evaluate(ns_workspace *w, const request *r, ns_error *err)
{
    ns_comm *world = r->run->session->world;
    NS_TRY(ns_workspace_open(w, r->run, world, NS_TO_EVALUATE, NULL, err));
    NS_TRY(ns_workspace_load(w, err));
    NS_TRY(check_data(w, r->run, err));
    NS_TRY(ns_context_open(&w->context, w->config, world, err));
    NS_TRY(w->family->evaluate(w->task, &w->context, r->run->run, err));
    w->metrics = w->family->metrics(w->task, &w->context, ns_now() - w->started);
    ns_workspace_result(w, r->format, r->result);
    return NS_OK;
}

static ns_status serve(void *arguments, ns_error *err)
{
    ns_workspace workspace = {0};
    ns_status status = evaluate(&workspace, arguments, err);
    ns_workspace_free(&workspace);
    if (status == NS_STOPPED)
        ns_stop_forget();
    return status;
}

nesy_status nesy_evaluate(const nesy_config *run, nesy_format format, char **result)
{
    if (result)
        *result = NULL;
    if (!run)
        return ns_refuse_argument(__func__, "the config is NULL");
    return ns_call_collectively(run->session, ns_format_fault(format), serve,
                                &(request){run, format, result}, "nesy_evaluate(format %d)",
                                format);
}
