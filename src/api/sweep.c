#include "api/sweep.h"

#include <ctype.h>

#include "api/finished_cells.h"
#include "api/ranks_agree.h"
#include "api/train.h"
#include "core/memory.h"
#include "train/edition.h"

typedef struct {
    const ns_sweep_request *request;
    ns_comm *world;
    ns_sweep *sweep;
    int first, end; /* the cells that this call is about */
    bool single;
    ns_cell_state *cells;
    ns_interner unchanged; /* data that has been compared with a finished cell's */
} sweeper;

/* Not collective. Free the workspace on failure too. */
static ns_status configure(const sweeper *s, int cell, ns_workspace *workspace, ns_error *err)
{
    const ns_sweep_request *r = s->request;
    *workspace = (ns_workspace){0};
    char *path = ns_sweep_config_path(s->sweep, cell);
    nesy_config *config;
    ns_status status = ns_config_from_sources(
        &config, r->session, &(ns_config_sources){path, s->sweep, cell, r->assignments}, err);
    if (status == NS_OK)
        status = ns_workspace_new(workspace, config, s->world, err);
    nesy_config_free(config);
    free(path);
    NS_TRY(status);
    workspace->in_sweep = true;
    workspace->started = ns_now();
    if (r->out && ns_config_has(workspace->config, "egp.cache") &&
        !*ns_config_text(workspace->config, "egp.cache")) {
        char *cache = ns_run_path(r->out, "cache");
        ns_config_set_text(workspace->config, "egp.cache", cache);
        free(cache);
    }
    return NS_OK;
}

static ns_status refuse_pinned_axes(const sweeper *s, ns_error *err)
{
    for (const char *const *at = s->request->assignments; *at; at++) {
        const char *assignment = *at;
        char *key = ns_format("%.*s", (int)strcspn(assignment, " ="), assignment);
        bool varies = ns_sweep_varies(s->sweep, key);
        free(key);
        if (varies)
            return ns_fail(err, NS_BAD_INPUT, "--set %.200s: %s varies this key; edit it there",
                           assignment, s->request->path);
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
static ns_status refuse_unread(const sweeper *s, ns_error *err)
{
    assigned_key *keys = NULL;
    int count = 0, unread = *s->request->assignments != NULL;
    ns_status status = NS_OK;
    for (int cell = 0; status == NS_OK && unread > 0 && cell < ns_sweep_cells(s->sweep); cell++) {
        ns_workspace workspace;
        if ((status = configure(s, cell, &workspace, err)) == NS_OK)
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

static ns_status choose_cells(sweeper *s, ns_error *err)
{
    const char *index = s->request->index, *source = s->request->index_source;
    s->end = ns_sweep_cells(s->sweep);
    s->single = index != NULL;
    if (!index)
        return NS_OK;
    char *rest;
    long cell = strtol(index, &rest, 10);
    if (!isdigit((unsigned char)*index) || *rest || cell >= s->end)
        return ns_fail(err, NS_BAD_INPUT, "%s %.40s: %s has the cells 0 to %d", source, index,
                       s->request->path, s->end - 1);
    s->first = (int)cell;
    s->end = s->first + 1;
    return NS_OK;
}

/* A mistake in any value shows before the first cell runs, or the array is submitted. */
static ns_status prepare(sweeper *s, ns_error *err)
{
    NS_TRY(ns_sweep_read(&s->sweep, s->request->path, err));
    NS_TRY(refuse_pinned_axes(s, err));
    NS_TRY(choose_cells(s, err));
    s->cells = NS_NEW(ns_cell_state, s->end);
    ns_status status = NS_OK;
    for (int cell = s->first; status == NS_OK && cell < s->end; cell++) {
        ns_workspace workspace = {0};
        if (ns_sweep_is_sample(s->sweep, cell))
            status = configure(s, cell, &workspace, err);
        ns_workspace_free(&workspace);
    }
    NS_TRY(status);
    return refuse_unread(s, err);
}

/* Rank 0 looks at the folder. A cell that another job is running is that job's. */
static ns_status run_if_due(sweeper *s, ns_workspace *workspace, const char *folder,
                            ns_cell_state *report, bool *ran, ns_error *err)
{
    ns_sweep_action action = s->request->action;
    bool again = action == NS_SWEEP_OVERWRITE, single = s->single;
    bool runs = again || action == NS_SWEEP_RUN;
    if (!again)
        ns_edition_adopt(workspace->config, folder, s->world);
    ns_resumption resumption = {0};
    if (s->world->rank == 0)
        report->state = ns_resume_inspect(&resumption, folder, workspace->config, err);
    s->world->broadcast(s->world, &report->state, sizeof report->state, 0);
    if (report->state == NS_RUN_FINISHED && !again)
        report->state = ns_recheck_finished(workspace, folder, action == NS_SWEEP_PENDING,
                                            &resumption, &s->unchanged, err);
    if (!runs || (report->state == NS_RUN_RUNNING && !single) ||
        (report->state == NS_RUN_FINISHED && !again))
        return NS_OK;
    if (*ran)
        NS_TRY(
            ns_comm_poll_stop(s->world, ns_loop_settings_from(workspace->config).max_seconds, err));
    *ran = true;
    ns_log("== %s", report->folder);
    ns_status status =
        ns_workspace_train(workspace, folder, again ? NS_RUN_OVERWRITE : NS_RUN_RESUME, err);
    report->state = status == NS_OK        ? NS_RUN_FINISHED
                    : status == NS_STOPPED ? NS_RUN_BROKEN_OFF
                                           : NS_RUN_FAILED;
    /* Two sweeps can reach a cell at the same moment. */
    if (status == NS_BAD_INPUT && !single && s->world->rank == 0 &&
        strstr(err->message, NS_ANOTHER_JOB))
        report->state = NS_RUN_RUNNING;
    s->world->broadcast(s->world, &report->state, sizeof report->state, 0);
    return status;
}

static ns_status visit(sweeper *s, int cell, bool *ran, ns_error *err)
{
    ns_cell_state *report = &s->cells[cell];
    report->folder = ns_sweep_folder(s->sweep, cell);
    report->state = NS_RUN_FAILED;
    char *folder = ns_run_path(s->request->out, report->folder);
    ns_workspace workspace;
    ns_status status = ns_comm_agree(s->world, configure(s, cell, &workspace, err), err);
    if (status == NS_OK)
        status = ns_ranks_agree_on_config(s->world, workspace.config, err);
    if (status == NS_OK)
        status = run_if_due(s, &workspace, folder, report, ran, err);
    if (report->state == NS_RUN_FAILED && s->world->rank == 0)
        report->message = ns_format("%s", err->message);
    ns_workspace_free(&workspace);
    free(folder);
    return status;
}

static ns_status visit_all(sweeper *s, ns_sweep_result *result, ns_error *err)
{
    int cell = s->first, failures = 0;
    bool ran = false;
    ns_status status = NS_OK;
    for (; cell < s->end && status != NS_STOPPED && s->request->action != NS_SWEEP_COUNT; cell++) {
        status = visit(s, cell, &ran, err);
        bool failed =
            status != NS_OK && status != NS_STOPPED && s->cells[cell].state == NS_RUN_FAILED;
        failures += failed;
        if (failed && !s->single)
            ns_log("failed: %s\n", err->message);
    }
    *result = (ns_sweep_result){ns_sweep_cells(s->sweep), s->first, cell, s->cells};
    if (s->single || status == NS_STOPPED)
        return status;
    if (failures > 0)
        return ns_fail(err, NS_FAILED, "%d of %s failed; the same command tries them again",
                       failures, ns_plural(s->end, "cell").text);
    return NS_OK;
}

ns_status ns_sweep_visit(ns_sweep_result *result, const ns_sweep_request *request, ns_error *err)
{
    sweeper s = {request, .world = request->session->world};
    ns_status status = ns_comm_agree(s.world, prepare(&s, err), err);
    *result = (ns_sweep_result){.cells = s.cells};
    if (status == NS_OK) {
        char *cells = ns_format("%d to %d", s.first, s.end - 1);
        status = ns_ranks_agree_on_text(s.world, "the choice of cells", cells, err);
        free(cells);
    }
    if (status == NS_OK)
        status = visit_all(&s, result, err);
    ns_interner_free(&s.unchanged);
    ns_sweep_free(s.sweep);
    return status;
}

void ns_sweep_result_free(ns_sweep_result *result)
{
    for (int cell = result->first; cell < result->end; cell++) {
        free(result->cells[cell].folder);
        free(result->cells[cell].message);
    }
    free(result->cells);
}
