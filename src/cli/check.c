#include <dirent.h>

#include "cli/workspace.h"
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

static ns_status export(const ns_invocation *call, ns_error *err)
{
    const char *folder = call->flags[NS_FLAG_OUT];
    NS_TRY(check_folder(folder, err));
    ns_workspace w;
    ns_knowledge knowledge = {0};
    ns_dataset dataset = {0};
    ns_status status = ns_workspace_of_config(&w, call, call->operand, NS_TO_TRAIN, err);
    if (status == NS_OK && w.family != &ns_grounding_family)
        status = ns_config_fail(w.config, "family", err, "--out is for grounding tasks");
    if (status == NS_OK)
        status = ns_knowledge_from_config(&knowledge, w.config, err);
    if (status == NS_OK)
        status = ns_dataset_load(&dataset, w.config, &knowledge, call->world, err);
    if (status == NS_OK)
        status = ns_dataset_export(&dataset, w.config, &knowledge, folder, err);
    ns_dataset_free(&dataset);
    ns_knowledge_free(&knowledge);
    ns_workspace_free(&w);
    return status;
}

static ns_status run_check(const ns_invocation *call, ns_error *err)
{
    if (call->flags[NS_FLAG_OUT])
        NS_TRY(ns_on_first_rank(call, export, err));
    ns_workspace workspace;
    ns_status status = ns_workspace_of_config(&workspace, call, call->operand, NS_TO_TRAIN, err);
    if (status == NS_OK) {
        status = ns_workspace_load(&workspace, err);
        if (status == NS_OK && workspace.family->inspect)
            status = ns_comm_agree(
                call->world,
                call->world->rank == 0 ? workspace.family->inspect(workspace.task, err) : NS_OK,
                err);
        if (call->world->rank == 0)
            workspace.family->describe(workspace.task, status, call->flags[NS_FLAG_JSON], stdout);
    }
    ns_workspace_free(&workspace);
    return status;
}

const ns_command ns_check_command = {
    .name = "check",
    .summary = "validate a config and its data, without training",
    .operand = "CONF",
    .flags = 1U << NS_FLAG_OUT,
    .help =
        "Reads the config file CONF, its knowledge or rules and its data, and prints what it "
        "found.\n"
        "It lists the faults of scene annotations and all that was dropped, and fills the data\n"
        "cache. It opens no device, so a GPU job can be checked on a login node.\n"
        "It holds the formula against any true concepts, and fails if most contradict their "
        "label.\n"
        "With --out it writes a grounding task's pictures as contact sheets, with manifests.",
    .run = run_check,
};
