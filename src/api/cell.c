#include "api/cell.h"

#include <omp.h>
#include <pthread.h>
#include <setjmp.h>
#include <unistd.h>

#include "api/finished_cells.h"
#include "api/ranks_agree.h"
#include "api/train.h"
#include "core/memory.h"
#include "core/stop.h"
#include "train/edition.h"

#define NOTE_SECONDS 30

/* The cell in training, for fatal errors. */
static struct {
    const ns_cell_visitor *visitor;
    const ns_config *config;
    const char *folder;
    pthread_t thread;
    ns_fatal_handler *end_job;
    jmp_buf exit;
    ns_error cause;
} current;

ns_status ns_cell_configure(const ns_cell_visitor *visitor, int cell, ns_workspace *workspace,
                            ns_error *err)
{
    const ns_sweep_request *r = visitor->request;
    *workspace = (ns_workspace){0};
    char *path = ns_sweep_config_path(visitor->sweep, cell);
    nesy_config *config;
    ns_status status = ns_config_from_sources(
        &config, r->session, &(ns_config_sources){path, visitor->sweep, cell, r->assignments, NULL},
        err);
    if (status == NS_OK)
        status = ns_workspace_new(workspace, config, visitor->ranks, err);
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

char *ns_cell_path(const ns_cell_visitor *visitor, int cell)
{
    char *folder = ns_sweep_folder(visitor->sweep, cell);
    char *path = ns_run_path(visitor->request->out, folder);
    free(folder);
    return path;
}

void ns_cell_note(const ns_cell_visitor *visitor, int cell, ns_run_state state, const char *message)
{
    ns_cell_state *report = &visitor->cells[cell];
    char *copy = message ? ns_format("%s", message) : NULL;
    free(report->message);
    *report = (ns_cell_state){
        true, state, report->folder ? report->folder : ns_sweep_folder(visitor->sweep, cell), copy};
}

/* Reports and halving must learn that the cell failed, and was not just broken off. */
static void note_and_leave(const char *message)
{
    ns_on_fatal(current.end_job);
    ns_error_set(&current.cause, "%s", message);
    alarm(NOTE_SECONDS); /* the cause may be a file system that hangs */
    ns_folder_note_fatal(current.folder, current.config, &current.cause);
    alarm(0);
    if (current.visitor->may_retire && pthread_equal(pthread_self(), current.thread) &&
        omp_get_level() == 0)
        longjmp(current.exit, 1);
    if (!current.visitor->single)
        ns_error_set(&current.cause, "%s: %s", current.folder, message);
    ns_fatal("%s", current.cause.message);
}

static ns_status train_guarded(ns_cell_visitor *v, ns_workspace *workspace, const char *folder,
                               ns_run_mode mode, ns_error *err)
{
    current.visitor = v;
    current.config = workspace->config;
    current.folder = folder;
    current.thread = pthread_self();
    current.end_job = ns_on_fatal(note_and_leave);
    if (setjmp(current.exit)) {
        /* Its memory and its device are in no state to be freed or used again. */
        *workspace = (ns_workspace){0};
        v->has_retired = true;
        ns_log("this rank takes no more cells");
        return ns_fail(err, NS_FAILED, "%s", current.cause.message);
    }
    ns_status status = ns_workspace_train(workspace, folder, mode, err);
    ns_on_fatal(current.end_job);
    return status;
}

static ns_status train(ns_cell_visitor *v, ns_workspace *workspace, ns_cell_order order,
                       const char *folder, ns_run_state *state, ns_error *err)
{
    double budget = ns_loop_settings_from(workspace->config).max_seconds;
    ns_status status = v->has_trained ? ns_comm_poll_stop(v->ranks, budget, err) : NS_OK;
    v->has_trained = true;
    if (status == NS_OK) {
        ns_log("== %s", v->cells[order.cell].folder);
        /* It shows a packed sweep which cells an earlier job had begun. */
        if (v->ranks->rank == 0)
            ns_make_folder(folder, &(ns_error){""});
        workspace->pause_epoch = order.pause_epoch;
        status = train_guarded(
            v, workspace, folder,
            order.action == NS_SWEEP_OVERWRITE ? NS_RUN_OVERWRITE : NS_RUN_RESUME, err);
        *state = status == NS_OK        ? NS_RUN_FINISHED
                 : workspace->paused    ? NS_RUN_PAUSED
                 : status == NS_STOPPED ? NS_RUN_BROKEN_OFF
                                        : NS_RUN_FAILED;
    }
    if (*state == NS_RUN_PAUSED) {
        ns_log("%s\n", err->message);
        return NS_OK;
    }
    /* The budget is this cell's, and the other groups of a packed sweep must stop too. */
    if (status == NS_STOPPED)
        ns_stop_pass_on(ns_stop_request(budget));
    /* Two sweeps can reach a cell at the same moment. */
    if (status == NS_BAD_INPUT && !v->single && v->ranks->rank == 0 &&
        strstr(err->message, NS_ANOTHER_JOB))
        *state = NS_RUN_RUNNING;
    v->ranks->broadcast(v->ranks, state, sizeof *state, 0);
    return *state == NS_RUN_RUNNING && status != NS_STOPPED ? NS_OK : status;
}

/* The first rank looks at the folder. A cell that another job is running is that job's. */
static ns_status train_if_due(ns_cell_visitor *v, ns_workspace *workspace, ns_cell_order order,
                              const char *folder, ns_run_state *state, ns_error *err)
{
    bool again = order.action == NS_SWEEP_OVERWRITE, runs = again || order.action == NS_SWEEP_RUN;
    if (!again)
        ns_edition_adopt(workspace->config, folder, v->ranks);
    ns_resumption resumption = {0};
    if (v->ranks->rank == 0)
        *state = ns_resume_inspect(&resumption, folder, workspace->config, err);
    v->ranks->broadcast(v->ranks, state, sizeof *state, 0);
    if (*state == NS_RUN_FINISHED && !again)
        *state = ns_recheck_finished(workspace, folder, order.action == NS_SWEEP_PENDING,
                                     &resumption, &v->unchanged, err);
    if (!runs || (*state == NS_RUN_RUNNING && !v->single) || (*state == NS_RUN_FINISHED && !again))
        return NS_OK;
    ns_cell_note(v, order.cell, *state, NULL);
    return train(v, workspace, order, folder, state, err);
}

ns_status ns_cell_visit(ns_cell_visitor *visitor, ns_cell_order order, ns_error *err)
{
    ns_comm *ranks = visitor->ranks;
    ns_run_state state = NS_RUN_FAILED;
    char *folder = ns_cell_path(visitor, order.cell);
    ns_workspace workspace;
    ns_status status =
        ns_comm_agree(ranks, ns_cell_configure(visitor, order.cell, &workspace, err), err);
    if (status == NS_OK)
        status = ns_ranks_agree_on_config(ranks, workspace.config, err);
    if (status == NS_OK)
        status = train_if_due(visitor, &workspace, order, folder, &state, err);
    ns_cell_note(visitor, order.cell, state, state == NS_RUN_FAILED ? err->message : NULL);
    if (status != NS_OK && status != NS_STOPPED && !visitor->single)
        ns_log("failed: %s\n", err->message);
    ns_workspace_free(&workspace);
    free(folder);
    return status;
}
