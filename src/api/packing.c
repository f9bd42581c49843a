#include "api/packing.h"

#include <math.h>

#include "api/context.h"
#include "core/memory.h"
#include "core/stop.h"
#include "core/text_map.h"
#include "mpi/gpus.h"

/* A cell that ends the whole job, as by exhausting a node's memory, would do so again. So the next
 * job starts with the fresh cells, and tries failed ones only when all others have ended. */
typedef enum { FRESH, BEGUN, FAILED, HISTORIES } history;

/* Counts the ranks host by host, so that a group spans few, however the launcher has dealt them. */
static int place_by_host(const ns_comm *world)
{
    ns_text_map names = {0};
    int32_t *hosts = NS_NEW(int32_t, world->size), place = 0;
    for (int rank = 0; rank < world->size; rank++)
        hosts[rank] = ns_text_number(&names, world->hosts[rank].text);
    int32_t own = hosts[world->rank];
    for (int rank = 0; rank < world->size; rank++)
        place += hosts[rank] < own || (hosts[rank] == own && rank < world->rank);
    free(hosts);
    ns_text_map_free(&names);
    return place;
}

static bool any_cell_may_take_a_gpu(const ns_cell_visitor *visitor)
{
    bool may = false;
    for (int cell = 0; !may && cell < ns_sweep_cells(visitor->sweep); cell++) {
        ns_workspace w = {0};
        may = ns_sweep_is_sample(visitor->sweep, cell) &&
              ns_cell_configure(visitor, cell, &w, &(ns_error){""}) == NS_OK &&
              ns_run_settings_from(w.config).device != NS_DEVICE_CPU;
        ns_workspace_free(&w);
    }
    return may;
}

ns_status ns_groups_open(ns_groups *groups, const ns_cell_visitor *visitor, ns_error *err)
{
    ns_comm *world = visitor->ranks;
    int size = visitor->request->ranks_per_cell;
    *groups = (ns_groups){.world = world};
    bool gpus = world->rank == 0 && any_cell_may_take_a_gpu(visitor);
    world->broadcast(world, &gpus, sizeof gpus, 0);
    /* A group sees only its own ranks' GPUs, and would not notice that another has them too. */
    if (gpus)
        NS_TRY(ns_check_gpu_claims(world, err));
    ns_comm *group = world->split(world, place_by_host(world) / size);
    group->job = world->job.local_size > 0 ? world->job
                                           : (ns_job_place){world->local_rank, world->local_size};
    group->neighbours = ns_count_neighbours(world);
    groups->own = (ns_cell_visitor){visitor->request, visitor->sweep, group, visitor->cells,
                                    .may_retire = size == 1};
    NS_TRY(ns_tickets_open(&groups->tickets, visitor->request->out, group->rank == 0, world, err));
    ns_log("%d cells at a time, on %s each", world->size / size, ns_plural(size, "rank").text);
    return NS_OK;
}

void ns_groups_close(ns_groups *groups)
{
    if (groups->tickets)
        ns_tickets_close(groups->tickets, groups->world);
    if (groups->own.ranks)
        groups->own.ranks->close(groups->own.ranks);
    ns_interner_free(&groups->own.unchanged);
    *groups = (ns_groups){0};
}

/* In one write, so that the lines of two cells do not mix. */
static void write_line(const char *line, void *cell)
{
    if (*line)
        fprintf(stderr, "[%d] %s\n", *(int *)cell, line);
}

static ns_status visit_aloud(ns_cell_visitor *group, ns_cell_order order, ns_error *err)
{
    ns_log_mode before = ns_log_open(group->ranks->rank == 0 ? NS_LOG_PLAIN : NS_LOG_SILENT);
    ns_log_redirect((ns_log_sink){write_line, &order.cell});
    ns_status status = ns_cell_visit(group, order, err);
    ns_log_redirect((ns_log_sink){0});
    ns_log_open(before);
    return status;
}

/* Sets taken[i] to 1 + the rank, on the first rank of the group that took orders[i]. */
static ns_status take_cells(ns_groups *groups, const ns_cell_order *orders, int count,
                            int32_t *taken, ns_error *err)
{
    ns_comm *ranks = groups->own.ranks;
    int first = groups->issued, end = groups->issued += count;
    while (!groups->own.has_retired) {
        int ticket = end;
        NS_TRY(ns_comm_agree(
            ranks,
            ranks->rank == 0 ? ns_tickets_take(groups->tickets, first, end, &ticket, err) : NS_OK,
            err));
        ranks->broadcast(ranks, &ticket, sizeof ticket, 0);
        if (ticket == end)
            break;
        taken[ticket - first] = ranks->rank == 0 ? 1 + groups->world->rank : 0;
        if (visit_aloud(&groups->own, orders[ticket - first], err) == NS_STOPPED)
            return NS_STOPPED;
    }
    return NS_OK;
}

static void share_states(ns_groups *groups, const ns_cell_order *orders, int count, int32_t *taken)
{
    ns_comm *world = groups->world;
    const ns_cell_state *cells = groups->own.cells;
    int32_t *states = NS_NEW(int32_t, count);
    for (int i = 0; i < count; i++)
        states[i] = taken[i] ? (int32_t)cells[orders[i].cell].state : 0;
    world->all_reduce(world, taken, count, NS_I32);
    world->all_reduce(world, states, count, NS_I32);
    for (int i = 0; i < count; i++) {
        ns_error why = {""};
        bool failed = states[i] == NS_RUN_FAILED;
        if (failed && taken[i] == 1 + world->rank)
            ns_error_set(&why, "%s", cells[orders[i].cell].message);
        if (failed)
            world->broadcast(world, &why, sizeof why, taken[i] - 1);
        if (taken[i])
            ns_cell_note(&groups->own, orders[i].cell, (ns_run_state)states[i],
                         failed ? why.message : NULL);
    }
    free(states);
}

/* The others' cells may take any time, and a wait without a limit sleeps. */
static ns_status await_groups(ns_comm *world, ns_status status, ns_error *err)
{
    double timeout = world->timeout;
    world->timeout = INFINITY;
    status = ns_comm_agree(world, status, err);
    world->timeout = timeout;
    if (status == NS_STOPPED)
        ns_comm_poll_stop(world, 0, err); /* the cause, without one cell's step */
    return status;
}

static ns_status visit_side_by_side(ns_groups *groups, const ns_cell_order *orders, int count,
                                    ns_error *err)
{
    if (count == 0)
        return NS_OK;
    int32_t *taken = NS_NEW(int32_t, count);
    ns_status status =
        await_groups(groups->world, take_cells(groups, orders, count, taken, err), err);
    share_states(groups, orders, count, taken);
    free(taken);
    return status;
}

/* Returns how many come before the failed ones. */
static int sort_by_history(ns_cell_order *sorted, const ns_cell_visitor *visitor,
                           const ns_cell_order *orders, int count)
{
    history *histories = NS_NEW(history, count);
    int placed = 0, sound = 0;
    for (int i = 0; i < count; i++) {
        char *folder = ns_cell_path(visitor, orders[i].cell);
        histories[i] = !ns_exists(folder)                      ? FRESH
                       : ns_folder_has(folder, NS_RUN_FAILURE) ? FAILED
                                                               : BEGUN;
        sound += histories[i] != FAILED;
        free(folder);
    }
    for (history kind = FRESH; kind < HISTORIES; kind++) {
        for (int i = 0; i < count; i++) {
            if (histories[i] == kind)
                sorted[placed++] = orders[i];
        }
    }
    free(histories);
    return sound;
}

ns_status ns_groups_visit(ns_groups *groups, const ns_cell_order *orders, int count, ns_error *err)
{
    ns_comm *world = groups->world;
    ns_cell_order *sorted = NS_NEW(ns_cell_order, count);
    int sound = world->rank == 0 ? sort_by_history(sorted, &groups->own, orders, count) : 0;
    await_groups(world, NS_OK, err);
    world->broadcast(world, sorted, (size_t)count * sizeof *sorted, 0);
    world->broadcast(world, &sound, sizeof sound, 0);
    ns_status status = visit_side_by_side(groups, sorted, sound, err);
    if (status == NS_OK)
        status = visit_side_by_side(groups, sorted + sound, count - sound, err);
    free(sorted);
    return status;
}
