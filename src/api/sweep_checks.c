#include "api/sweep_checks.h"

#include "api/standings.h"
#include "api/survey.h"
#include "core/memory.h"

static ns_status refuse_pinned_axes(const ns_cell_visitor *v, ns_error *err)
{
    for (const char *const *at = v->request->assignments; *at; at++) {
        const char *assignment = *at;
        char *key = ns_format("%.*s", (int)strcspn(assignment, " ="), assignment);
        bool varies = ns_sweep_varies(v->sweep, key);
        free(key);
        if (varies)
            return ns_fail(err, NS_BAD_INPUT, "--set %.200s: %s varies this key; edit it there",
                           assignment, v->request->path);
    }
    return NS_OK;
}

typedef struct {
    const char *key, *why_unread; /* no reason once a cell reads it */
} assigned_key;

/* Returns how many no cell so far reads. */
static int note_readers(const ns_workspace *cell, assigned_key **keys, int *count)
{
    const ns_key *key;
    for (int i = 0; (key = ns_config_key(cell->config, i)) != NULL; i++) {
        if (!ns_config_is_assigned(cell->config, key->name))
            continue;
        int at = 0;
        while (at < *count && strcmp((*keys)[at].key, key->name) != 0)
            at++;
        const char *why = ns_why_unread(cell, key->name);
        if (at == *count) {
            NS_GROW(*keys, *count);
            (*keys)[(*count)++] = (assigned_key){key->name, why};
        }
        (*keys)[at].why_unread = why ? (*keys)[at].why_unread : NULL;
    }
    int unread = 0;
    for (int at = 0; at < *count; at++)
        unread += (*keys)[at].why_unread != NULL;
    return unread;
}

/* A --set is for the whole sweep, so one cell that reads it is enough. */
static ns_status refuse_unread(const ns_cell_visitor *v, ns_error *err)
{
    assigned_key *keys = NULL;
    int count = 0, unread = *v->request->assignments != NULL;
    ns_status status = NS_OK;
    for (int cell = 0; status == NS_OK && unread > 0 && cell < ns_sweep_cells(v->sweep); cell++) {
        ns_workspace workspace;
        if ((status = ns_cell_configure(v, cell, &workspace, err)) == NS_OK)
            unread = note_readers(&workspace, &keys, &count);
        ns_workspace_free(&workspace);
    }
    for (int at = 0; status == NS_OK && at < count; at++) {
        if (keys[at].why_unread)
            status = ns_fail_unread(keys[at].key, keys[at].why_unread, err);
    }
    free(keys);
    return status;
}

ns_status ns_check_sweep_settings(const ns_cell_visitor *visitor, int only, ns_error *err)
{
    NS_TRY(refuse_pinned_axes(visitor, err));
    ns_status status = NS_OK;
    for (int cell = 0; status == NS_OK && cell < ns_sweep_cells(visitor->sweep); cell++) {
        ns_workspace workspace = {0};
        if ((only < 0 || cell == only) && ns_sweep_is_sample(visitor->sweep, cell))
            status = ns_cell_configure(visitor, cell, &workspace, err);
        ns_workspace_free(&workspace);
    }
    NS_TRY(status);
    NS_TRY(refuse_unread(visitor, err));
    return ns_sweep_halving(visitor->sweep)->rungs > 0 ? ns_standings_check(visitor, err) : NS_OK;
}

/* Rates, weights and the length of training change neither what is read nor what is allocated. */
static bool shapes_the_survey(const ns_key *key)
{
    return ns_key_matches(key->name, "data.* knowledge.*") ||
           (key->type != NS_KEY_REAL &&
            !ns_key_matches(key->name,
                            "name seed train.epochs train.max_steps train.patience train.keep "
                            "train.schedule train.warm_up_steps train.optimizer"));
}

static bool has_results(const ns_cell_visitor *visitor, int cell)
{
    if (!visitor->request->out)
        return false;
    char *folder = ns_cell_path(visitor, cell);
    bool found = ns_folder_has(folder, NS_RUN_METRICS);
    free(folder);
    return found;
}

static ns_status survey_if_new(ns_workspace *w, ns_interner *seen, ns_footprint *most,
                               ns_error *err)
{
    int32_t known = seen->count;
    if (ns_intern(seen, &(int64_t){(int64_t)ns_config_hash(w->config, shapes_the_survey)}, 1) <
        known)
        return NS_OK;
    ns_survey survey;
    NS_TRY(ns_workspace_survey(w, most->ranks, &survey, err));
    most->rank_mb = NS_MAX(most->rank_mb, survey.memory.rank_mb);
    most->shared_mb = NS_MAX(most->shared_mb, survey.memory.shared_mb);
    return NS_OK;
}

ns_status ns_survey_sweep(const ns_cell_visitor *visitor, int ranks, ns_footprint *most,
                          ns_error *err)
{
    ns_comm solo = *ns_comm_solo();
    ns_cell_visitor alone = {visitor->request, visitor->sweep, .ranks = &solo};
    ns_interner seen = {0};
    ns_status status = NS_OK;
    *most = (ns_footprint){.ranks = ranks};
    for (int cell = 0; status == NS_OK && cell < ns_sweep_cells(alone.sweep); cell++) {
        if (has_results(&alone, cell))
            continue;
        ns_workspace w;
        if ((status = ns_cell_configure(&alone, cell, &w, err)) == NS_OK)
            status = survey_if_new(&w, &seen, most, err);
        ns_workspace_free(&w);
        char *name = status == NS_OK ? NULL : ns_sweep_folder(alone.sweep, cell);
        if (name)
            ns_error_set(err, "%s (in cell %d, %s)", err->message, cell, name);
        free(name);
    }
    ns_interner_free(&seen);
    return status;
}
