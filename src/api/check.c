#include "api/check.h"

#include <dirent.h>

#include "api/workspace.h"
#include "core/memory.h"
#include "data/images/export.h"
#include "data/images/load.h"

/* The files have the usual names of manifests, so they could replace the user's own. */
static ns_status check_folder(const char *folder, ns_error *err)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return NS_OK;
    int entries = 0;
    while (entries <= 2 && readdir(listing))
        entries++;
    closedir(listing);
    if (entries > 2)
        return ns_fail(err, NS_BAD_INPUT, "%s: is not empty; give --out a new folder", folder);
    return NS_OK;
}

ns_status ns_export_data(const nesy_config *config, const char *folder, ns_error *err)
{
    NS_TRY(check_folder(folder, err));
    ns_workspace w;
    ns_knowledge knowledge = {0};
    ns_dataset dataset = {0};
    ns_status status =
        ns_workspace_open(&w, config, config->session->world, NS_TO_TRAIN, NULL, err);
    if (status == NS_OK && w.family_id != NS_GROUNDING)
        status = ns_config_fail(w.config, "family", err, "--out is for grounding tasks");
    if (status == NS_OK)
        status = ns_knowledge_from_config(&knowledge, w.config, err);
    if (status == NS_OK)
        status = ns_dataset_load(&dataset, w.config, &knowledge, w.world, err);
    if (status == NS_OK)
        status = ns_dataset_export(&dataset, w.config, &knowledge, folder, err);
    ns_dataset_free(&dataset);
    ns_knowledge_free(&knowledge);
    ns_workspace_free(&w);
    return status;
}

typedef struct {
    const nesy_config *config;
    int ranks;
    nesy_format format;
    char **result;
} request;

static void describe(const ns_workspace *w, const request *r, bool sound, FILE *out)
{
    ns_footprint memory = {0};
    if (sound) {
        ns_run_sizes sizes = w->family->sizes(w->task);
        memory = ns_estimate_footprint(&sizes, w->config, r->ranks > 0 ? r->ranks : w->world->size);
    }
    if (ns_wants_json(r->format))
        w->family->describe(w->task, sound ? &memory : NULL, true, out);
    if (ns_wants_text(r->format))
        w->family->describe(w->task, sound ? &memory : NULL, false, out);
}

static ns_status check(ns_workspace *w, const request *r, ns_error *err)
{
    ns_comm *world = r->config->session->world;
    NS_TRY(ns_workspace_open(w, r->config, world, NS_TO_TRAIN, NULL, err));
    NS_TRY(ns_check_batch_feeds(w->config, r->ranks, err));
    ns_status status = ns_workspace_load(w, err);
    if (status == NS_OK && w->family->inspect)
        status =
            ns_comm_agree(world, world->rank == 0 ? w->family->inspect(w->task, err) : NS_OK, err);
    ns_text_builder text = {0};
    if (world->rank == 0)
        describe(w, r, status == NS_OK, ns_text_begin(&text));
    ns_share_result(world, &text, r->result);
    if (r->result && !**r->result) {
        free(*r->result);
        *r->result = NULL;
    }
    return status;
}

static ns_status serve(void *arguments, ns_error *err)
{
    ns_workspace workspace = {0};
    ns_status status = check(&workspace, arguments, err);
    ns_workspace_free(&workspace);
    return status;
}

nesy_status ns_check_for_ranks(const nesy_config *config, int ranks, nesy_format format,
                               char **result)
{
    if (result)
        *result = NULL;
    if (!config)
        return ns_refuse_argument("nesy_check", "the config is NULL");
    return ns_call_collectively(config->session, ns_format_fault(format), serve,
                                &(request){config, ranks, format, result}, "nesy_check(format %d)",
                                format);
}

nesy_status nesy_check(const nesy_config *config, nesy_format format, char **result)
{
    return ns_check_for_ranks(config, 0, format, result);
}
