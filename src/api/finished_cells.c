#include "api/finished_cells.h"

#include "core/log.h"
#include "core/memory.h"
#include "core/random.h"

/* A hash of the config's input paths; 0 if it has none. *absent becomes one that does not exist. */
static uint64_t hash_inputs(const ns_config *config, const char **absent)
{
    uint64_t hash = 0;
    const ns_key *key;
    for (int i = 0; (key = ns_config_key(config, i)) != NULL; i++) {
        const char *path = ns_key_is_input(key) ? ns_config_text(config, key->name) : "";
        if (!*path)
            continue;
        hash = ns_hash(ns_subkey(hash, (uint64_t)i), path, strlen(path));
        *absent = ns_exists(path) ? *absent : path;
    }
    return hash;
}

/* Cells that have the same paths, and had the same data, are changed or unchanged together. */
static bool is_worth_loading(const ns_workspace *cell, const char *folder, bool quiet,
                             const ns_interner *unchanged, int64_t *kind)
{
    const char *absent = NULL;
    uint64_t hash = hash_inputs(cell->config, &absent);
    if (absent && !quiet)
        ns_log("%s: not compared with its data, since there is no %s", folder, absent);
    if (hash == 0 || absent)
        return false;
    ns_provenance run;
    if (ns_provenance_read(&run, folder, &(ns_error){""}) == NS_OK && run.settings)
        hash = ns_hash(hash, &run.data, offsetof(ns_data_digest, contents));
    else
        hash = ns_hash(hash, folder, strlen(folder));
    ns_provenance_free(&run);
    *kind = (int64_t)hash;
    return ns_intern_find(unchanged, kind, 1) < 0;
}

ns_run_state ns_recheck_finished(const ns_workspace *cell, const char *folder, bool quiet,
                                 ns_resumption *resumption, ns_interner *unchanged, ns_error *why)
{
    ns_comm *world = cell->world;
    int64_t kind = 0;
    bool loads = world->rank == 0 && is_worth_loading(cell, folder, quiet, unchanged, &kind);
    world->broadcast(world, &loads, sizeof loads, 0);
    if (!loads)
        return NS_RUN_FINISHED;
    ns_workspace copy = *cell;
    copy.config = ns_config_copy(cell->config);
    ns_status status = ns_workspace_load(&copy, why);
    if (status == NS_OK && world->rank == 0)
        status = ns_resume_check_data(resumption, folder, &copy.digest, why);
    ns_workspace_free(&copy);
    ns_run_state state = status != NS_OK        ? NS_RUN_FAILED
                         : resumption->finished ? NS_RUN_FINISHED
                                                : NS_RUN_BROKEN_OFF;
    world->broadcast(world, &state, sizeof state, 0);
    if (state == NS_RUN_FINISHED)
        ns_intern(unchanged, &kind, 1);
    return state;
}
