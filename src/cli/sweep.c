#include "api/sweep.h"

#include "cli/command.h"
#include "core/memory.h"

#define MAX_TASKS 9999999

static bool is_pending(const ns_sweep_result *s, int cell)
{
    return cell < s->count && s->pending[cell];
}

/* As sbatch --array takes them. */
static void print_pending(const ns_sweep_result *s)
{
    const char *comma = "";
    for (int cell = 0; cell < s->count; cell++) {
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

static void print_json(const ns_sweep_result *s)
{
    ns_json *json = ns_json_new(true);
    ns_json_int(json, "format_version", NS_JSON_VERSION);
    ns_json_int(json, "count", s->count);
    ns_json_int(json, "rounds", s->rounds);
    if (s->memory.ranks > 0)
        ns_json_footprint(json, s->memory);
    ns_json_array(json, "cells");
    for (int cell = 0; cell < s->count; cell++) {
        const ns_cell_state *report = &s->cells[cell];
        if (!report->visited)
            continue;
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

static void print_cells(const ns_sweep_result *s, const char *const *flags)
{
    if (flags[NS_FLAG_JSON]) {
        print_json(s);
    } else if (flags[NS_FLAG_COUNT]) {
        printf("%d\n", s->count);
    } else if (flags[NS_FLAG_CHECK]) {
        printf("cells       %d\n", s->count);
        ns_print_footprint(stdout, s->memory);
    } else if (flags[NS_FLAG_PENDING]) {
        print_pending(s);
    } else {
        for (const ns_cell_state *report = s->cells; report < s->cells + s->count; report++) {
            if (report->visited)
                printf("%5d  %-11s  %s%s%s\n", (int)(report - s->cells),
                       ns_run_state_names[report->state], report->folder,
                       report->message ? ": " : "", report->message ? report->message : "");
        }
    }
}

/* A packed job is for the whole sweep, also as a task of the user's own array. */
static ns_status read_share(ns_sweep_request *r, const ns_invocation *call, bool is_query,
                            ns_error *err)
{
    NS_TRY(ns_flag_int(call, NS_FLAG_RANKS_PER_CELL, 1, NS_MOST_RANKS, &r->ranks_per_cell, err));
    if (call->flags[NS_FLAG_RANKS] && r->action != NS_SWEEP_CHECK)
        return ns_fail(err, NS_BAD_INPUT, "--ranks is for --check; did you mean --ranks-per-cell?");
    NS_TRY(ns_flag_int(call, NS_FLAG_RANKS, 1, NS_MOST_RANKS, &r->ranks_per_cell, err));
    NS_TRY(ns_flag_int(call, NS_FLAG_TASKS, 1, MAX_TASKS, &r->tasks, err));
    NS_TRY(ns_flag_int(call, NS_FLAG_ROUND, 1, NS_MAX_RUNGS + 1, &r->round, err));
    if (!r->index && !is_query && (r->tasks > 0 || r->ranks_per_cell == 0))
        r->index = getenv(r->index_source = "SLURM_ARRAY_TASK_ID");
    if (r->tasks > 0 && !r->index)
        return ns_fail(err, NS_BAD_INPUT, "--tasks is for training, with --index or in an array");
    if (r->round > 0 && r->action != NS_SWEEP_RUN && r->action != NS_SWEEP_PENDING)
        return ns_fail(err, NS_BAD_INPUT,
                       "--round is for --pending, or training without --overwrite");
    if (r->index && r->tasks == 0 && r->ranks_per_cell > 0)
        return ns_fail(err, NS_BAD_INPUT,
                       "--ranks-per-cell is for many cells, and --index names one");
    return NS_OK;
}

static ns_status read_options(ns_sweep_request *request, const ns_invocation *call, ns_error *err)
{
    const char *const *flags = call->flags;
    int queries = !!flags[NS_FLAG_COUNT] + !!flags[NS_FLAG_PENDING] + !!flags[NS_FLAG_LIST] +
                  !!flags[NS_FLAG_CHECK];
    if (queries + (flags[NS_FLAG_INDEX] || flags[NS_FLAG_OVERWRITE]) > 1)
        return ns_fail(
            err, NS_BAD_INPUT,
            "--count, --check, --pending and --list run nothing: give one of them, without "
            "--index or --overwrite");
    if (!flags[NS_FLAG_OUT] && !flags[NS_FLAG_COUNT] && !flags[NS_FLAG_CHECK])
        return ns_fail(err, NS_BAD_INPUT, "sweep needs --out DIR; see nesy sweep --help");
    ns_sweep_action action = flags[NS_FLAG_COUNT]       ? NS_SWEEP_COUNT
                             : flags[NS_FLAG_CHECK]     ? NS_SWEEP_CHECK
                             : flags[NS_FLAG_PENDING]   ? NS_SWEEP_PENDING
                             : flags[NS_FLAG_LIST]      ? NS_SWEEP_LIST
                             : flags[NS_FLAG_OVERWRITE] ? NS_SWEEP_OVERWRITE
                                                        : NS_SWEEP_RUN;
    *request = (ns_sweep_request){
        call->session, call->operand,        flags[NS_FLAG_OUT],       call->assignments,
        action,        flags[NS_FLAG_INDEX], .index_source = "--index"};
    return read_share(request, call, queries > 0, err);
}

static ns_status run_sweep(const ns_invocation *call, ns_error *err)
{
    ns_sweep_request request;
    NS_TRY(read_options(&request, call, err));
    ns_sweep_result result;
    ns_status status = ns_sweep_visit(&result, &request, err);
    bool answers = result.count > 0 && (status == NS_OK || request.action != NS_SWEEP_CHECK);
    if (answers && call->world->rank == 0)
        print_cells(&result, call->flags);
    ns_sweep_result_free(&result);
    return status;
}

const ns_command ns_sweep_command = {
    .name = "sweep",
    .summary = "train a grid of configs, keys and seeds, or one cell of it",
    .operand = "FILE",
    .flags = NS_BIT(NS_FLAG_OUT) | NS_BIT(NS_FLAG_COUNT) | NS_BIT(NS_FLAG_PENDING) |
             NS_BIT(NS_FLAG_LIST) | NS_BIT(NS_FLAG_INDEX) | NS_BIT(NS_FLAG_OVERWRITE) |
             NS_BIT(NS_FLAG_TASKS) | NS_BIT(NS_FLAG_ROUND) | NS_BIT(NS_FLAG_RANKS_PER_CELL) |
             NS_BIT(NS_FLAG_CHECK) | NS_BIT(NS_FLAG_RANKS),
    .stoppable = true,
    .help =
        "Trains the cells of the sweep FILE in turn on all ranks, each into a folder under --out.\n"
        "Finished cells are skipped; broken-off and failed ones resume. In a Slurm array it runs\n"
        "only the task's cell. A cell whose settings or data have changed fails.\n"
        "With --ranks-per-cell, groups of ranks train cells side by side. The key halving drops\n"
        "the settings that validate worst after 2 and after 6 epochs, if it is as below.\n"
        "A sweep file looks like this:\n"
        "\n"
        "  configs = [\"mnadd-half.cfg\", \"mnadd-evenodd.cfg\"];\n"
        "  grid = { egp = { mode = [\"direct\", \"pm\"]; }; };\n"
        "  seeds = [1, 2, 3];\n"
        "  halving = { epochs = [2, 6]; };",
    .run = run_sweep,
};
