/* Runs, counts or lists the cells of a sweep. */
#include <ctype.h>

#include "cli/finished_cells.h"
#include "cli/ranks_agree.h"
#include "cli/unread_keys.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/text.h"
#include "train/edition.h"

typedef struct {
    ns_run_state state;
    char *folder, *message; /* the folder is relative to --out */
} cell_report;

typedef struct {
    const ns_invocation *call;
    ns_sweep *sweep;
    int first, end; /* the cells that this call is about */
    bool single;
    cell_report *cells;
    ns_interner unchanged; /* data that has been compared with a finished cell's */
} sweeper;

static ns_status configure(const sweeper *s, int cell, ns_workspace *workspace, ns_error *err)
{
    char *path = ns_sweep_config_path(s->sweep, cell);
    ns_status status = ns_workspace_configure(workspace, s->call, path, s->sweep, cell, err);
    free(path);
    const char *out = s->call->flags[NS_FLAG_OUT];
    if (status == NS_OK && out && ns_config_has(workspace->config, "egp.cache") &&
        !*ns_config_text(workspace->config, "egp.cache")) {
        char *cache = ns_run_path(out, "cache");
        ns_config_set_text(workspace->config, "egp.cache", cache);
        free(cache);
    }
    return status;
}

static ns_status refuse_pinned_axes(const sweeper *s, ns_error *err)
{
    for (int i = 0; i < s->call->assignment_count; i++) {
        const char *assignment = s->call->assignments[i];
        char *key = ns_format("%.*s", (int)strcspn(assignment, " ="), assignment);
        bool varies = ns_sweep_varies(s->sweep, key);
        free(key);
        if (varies)
            return ns_fail(err, NS_BAD_INPUT, "--set %.200s: %s varies this key; edit it there",
                           assignment, s->call->operand);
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
    int count = 0, unread = s->call->assignment_count;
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

static ns_status choose_cells(sweeper *s, bool runs, ns_error *err)
{
    const char *index = s->call->flags[NS_FLAG_INDEX], *source = "--index";
    if (!index && runs)
        index = getenv(source = "SLURM_ARRAY_TASK_ID");
    s->end = ns_sweep_cells(s->sweep);
    s->single = index != NULL;
    if (!index)
        return NS_OK;
    char *rest;
    long cell = strtol(index, &rest, 10);
    if (!isdigit((unsigned char)*index) || *rest || cell >= s->end)
        return ns_fail(err, NS_BAD_INPUT, "%s %.40s: %s has the cells 0 to %d", source, index,
                       s->call->operand, s->end - 1);
    s->first = (int)cell;
    s->end = s->first + 1;
    return NS_OK;
}

/* A mistake in any value shows before the first cell runs, or the array is submitted. */
static ns_status prepare(sweeper *s, ns_error *err)
{
    const char *const *flags = s->call->flags;
    int queries = !!flags[NS_FLAG_COUNT] + !!flags[NS_FLAG_PENDING] + !!flags[NS_FLAG_LIST];
    if (queries + (flags[NS_FLAG_INDEX] || flags[NS_FLAG_OVERWRITE]) > 1)
        return ns_fail(err, NS_BAD_INPUT,
                       "--count, --pending and --list run nothing: give one of them, without "
                       "--index or --overwrite");
    if (!flags[NS_FLAG_OUT] && !flags[NS_FLAG_COUNT])
        return ns_fail(err, NS_BAD_INPUT, "sweep needs --out DIR; see nesy sweep --help");
    NS_TRY(ns_sweep_read(&s->sweep, s->call->operand, err));
    NS_TRY(refuse_pinned_axes(s, err));
    NS_TRY(choose_cells(s, queries == 0, err));
    s->cells = NS_NEW(cell_report, s->end);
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
                            cell_report *report, bool *ran, ns_error *err)
{
    const ns_invocation *call = workspace->call;
    bool again = call->flags[NS_FLAG_OVERWRITE], single = s->single;
    bool looks = call->flags[NS_FLAG_LIST] || call->flags[NS_FLAG_PENDING];
    if (!again)
        ns_edition_adopt(workspace->config, folder, call->world);
    ns_resumption resumption = {0};
    if (call->world->rank == 0)
        report->state = ns_resume_inspect(&resumption, folder, workspace->config, err);
    call->world->broadcast(call->world, &report->state, sizeof report->state, 0);
    if (report->state == NS_RUN_FINISHED && !again)
        report->state = ns_recheck_finished(workspace, folder, &resumption, &s->unchanged, err);
    if (looks || (report->state == NS_RUN_RUNNING && !single) ||
        (report->state == NS_RUN_FINISHED && !again))
        return NS_OK;
    if (*ran)
        NS_TRY(ns_comm_poll_stop(call->world,
                                 ns_config_real(workspace->config, "train.max_seconds"), err));
    *ran = true;
    ns_log("== %s", report->folder);
    ns_status status =
        ns_workspace_train(workspace, folder, again ? NS_RUN_OVERWRITE : NS_RUN_RESUME, err);
    report->state = status == NS_OK        ? NS_RUN_FINISHED
                    : status == NS_STOPPED ? NS_RUN_BROKEN_OFF
                                           : NS_RUN_FAILED;
    /* Two sweeps can reach a cell at the same moment. */
    if (status == NS_BAD_INPUT && !single && call->world->rank == 0 &&
        strstr(err->message, NS_ANOTHER_JOB))
        report->state = NS_RUN_RUNNING;
    call->world->broadcast(call->world, &report->state, sizeof report->state, 0);
    return status;
}

static ns_status visit(sweeper *s, int cell, bool *ran, ns_error *err)
{
    cell_report *report = &s->cells[cell];
    report->folder = ns_sweep_folder(s->sweep, cell);
    report->state = NS_RUN_FAILED;
    char *folder = ns_run_path(s->call->flags[NS_FLAG_OUT], report->folder);
    ns_workspace workspace;
    ns_status status = ns_comm_agree(s->call->world, configure(s, cell, &workspace, err), err);
    if (status == NS_OK)
        status = ns_ranks_agree_on_config(s->call->world, workspace.config, err);
    if (status == NS_OK)
        status = run_if_due(s, &workspace, folder, report, ran, err);
    if (report->state == NS_RUN_FAILED && s->call->world->rank == 0)
        report->message = ns_format("%s", err->message);
    ns_workspace_free(&workspace);
    free(folder);
    return status;
}

static bool is_pending(const sweeper *s, int cell)
{
    return cell < s->end && s->cells[cell].state != NS_RUN_FINISHED &&
           s->cells[cell].state != NS_RUN_RUNNING;
}

/* As sbatch --array takes them. */
static void print_pending(const sweeper *s)
{
    const char *comma = "";
    for (int cell = 0; cell < s->end; cell++) {
        if (!is_pending(s, cell))
            continue;
        int first = cell;
        while (is_pending(s, cell + 1))
            cell++;
        printf("%s%d", comma, first);
        if (cell > first)
            printf("-%d", cell);
        comma = ",";
    }
    putchar('\n');
}

static void print_json(const sweeper *s, int end)
{
    ns_json *json = ns_json_new(true);
    ns_json_int(json, "format_version", NS_JSON_VERSION);
    ns_json_int(json, "count", ns_sweep_cells(s->sweep));
    ns_json_array(json, "cells");
    for (int cell = s->first; cell < end; cell++) {
        const cell_report *report = &s->cells[cell];
        ns_json_object(json, NULL);
        ns_json_int(json, "index", cell);
        ns_json_text(json, "state", ns_run_state_names[report->state]);
        ns_json_text(json, "folder", report->folder);
        if (report->message)
            ns_json_text(json, "message", report->message);
        ns_json_end_object(json);
    }
    ns_json_end_array(json);
    char *text = ns_json_finish(json);
    fputs(text, stdout);
    free(text);
}

static void print_cells(const sweeper *s, int end)
{
    const char *const *flags = s->call->flags;
    if (flags[NS_FLAG_JSON]) {
        print_json(s, end);
    } else if (flags[NS_FLAG_COUNT]) {
        printf("%d\n", ns_sweep_cells(s->sweep));
    } else if (flags[NS_FLAG_PENDING]) {
        print_pending(s);
    } else {
        for (const cell_report *report = s->cells + s->first; report < s->cells + end; report++)
            printf("%5d  %-11s  %s%s%s\n", (int)(report - s->cells),
                   ns_run_state_names[report->state], report->folder, report->message ? ": " : "",
                   report->message ? report->message : "");
    }
}

static ns_status visit_all(sweeper *s, ns_error *err)
{
    int cell = s->first, failures = 0;
    bool ran = false;
    ns_status status = NS_OK;
    for (; cell < s->end && status != NS_STOPPED && !s->call->flags[NS_FLAG_COUNT]; cell++) {
        status = visit(s, cell, &ran, err);
        bool failed =
            status != NS_OK && status != NS_STOPPED && s->cells[cell].state == NS_RUN_FAILED;
        failures += failed;
        if (failed && !s->single)
            ns_log("failed: %s\n", err->message);
    }
    if (s->call->world->rank == 0)
        print_cells(s, cell);
    if (s->single || status == NS_STOPPED)
        return status;
    if (failures > 0)
        return ns_fail(err, NS_FAILED, "%d of %s failed; the same command tries them again",
                       failures, ns_plural(s->end, "cell").text);
    return NS_OK;
}

static ns_status run_sweep(const ns_invocation *call, ns_error *err)
{
    sweeper s = {.call = call};
    ns_status status = ns_comm_agree(call->world, prepare(&s, err), err);
    if (status == NS_OK) {
        char *cells = ns_format("%d to %d", s.first, s.end - 1);
        status = ns_ranks_agree_on_text(call->world, "the choice of cells", cells, err);
        free(cells);
    }
    if (status == NS_OK)
        status = visit_all(&s, err);
    for (int cell = 0; s.cells && cell < s.end; cell++) {
        free(s.cells[cell].folder);
        free(s.cells[cell].message);
    }
    free(s.cells);
    ns_interner_free(&s.unchanged);
    ns_sweep_free(s.sweep);
    return status;
}

const ns_command ns_sweep_command = {
    .name = "sweep",
    .summary = "train a grid of configs, keys and seeds, or one cell of it",
    .operand = "FILE",
    .flags = 1U << NS_FLAG_OUT | 1U << NS_FLAG_COUNT | 1U << NS_FLAG_PENDING | 1U << NS_FLAG_LIST |
             1U << NS_FLAG_INDEX | 1U << NS_FLAG_OVERWRITE,
    .stoppable = true,
    .help =
        "Trains the cells of the sweep FILE in turn on all ranks, each into a folder under --out.\n"
        "Finished cells are skipped; broken-off and failed ones resume. In a Slurm array it runs\n"
        "only the task's cell. A cell whose settings or data have changed fails.\n"
        "A sweep file looks like this:\n"
        "\n"
        "  configs = [\"mnadd-half.cfg\", \"mnadd-evenodd.cfg\"];\n"
        "  grid = { egp = { mode = [\"direct\", \"pm\"]; }; };\n"
        "  seeds = [1, 2, 3];",
    .run = run_sweep,
};
