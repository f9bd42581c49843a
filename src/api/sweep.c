#include "api/sweep.h"

#include <ctype.h>

#include "api/packing.h"
#include "api/ranks_agree.h"
#include "api/standings.h"
#include "api/sweep_checks.h"
#include "core/memory.h"

typedef struct {
    const ns_sweep_request *request;
    ns_comm *world;
    ns_sweep *sweep;
    int count, rungs;
    int task, tasks; /* this call is about the cells `task`, `task` + `tasks`, and so on */
    ns_cell_visitor visitor;
    bool has_erred;
    ns_groups groups;       /* if there are several groups */
    ns_standings standings; /* on rank 0, if there are rungs */
} sweeper;

static bool runs(const sweeper *s)
{
    return s->request->action <= NS_SWEEP_OVERWRITE;
}

static ns_status choose_cells(sweeper *s, ns_error *err)
{
    const ns_sweep_request *r = s->request;
    if (r->round > s->rungs + 1)
        return ns_fail(err, NS_BAD_INPUT, "--round %d: %s has %s", r->round, r->path,
                       ns_plural(s->rungs + 1, "round").text);
    s->tasks = r->tasks > 0 ? r->tasks : r->index ? s->count : 1;
    s->visitor.single = r->index && r->tasks == 0 && r->round == 0;
    if (!r->index)
        return NS_OK;
    char *rest;
    long task = strtol(r->index, &rest, 10);
    if (!isdigit((unsigned char)*r->index) || *rest || task >= s->tasks)
        return ns_fail(err, NS_BAD_INPUT, "%s %.40s: %s has the %s 0 to %d", r->index_source,
                       r->index, r->tasks > 0 ? "--tasks" : r->path,
                       r->tasks > 0 ? "numbers" : "cells", s->tasks - 1);
    s->task = (int)task;
    return NS_OK;
}

static ns_status prepare(sweeper *s, ns_error *err)
{
    int size = s->request->ranks_per_cell;
    if (runs(s) && size > 0 && s->world->size % size != 0)
        return ns_fail(err, NS_BAD_INPUT, "--ranks-per-cell %d: the job has %s; start a multiple",
                       size, ns_plural(s->world->size, "rank").text);
    NS_TRY(ns_sweep_read(&s->sweep, s->request->path, err));
    s->count = ns_sweep_cells(s->sweep);
    s->rungs = ns_sweep_halving(s->sweep)->rungs;
    s->visitor =
        (ns_cell_visitor){s->request, s->sweep, s->world, .cells = NS_NEW(ns_cell_state, s->count)};
    NS_TRY(choose_cells(s, err));
    return ns_check_sweep_settings(&s->visitor, s->visitor.single ? s->task : -1, err);
}

static ns_status update_standings(sweeper *s, ns_error *err)
{
    if (s->rungs == 0)
        return NS_OK;
    ns_status status = NS_OK;
    if (s->world->rank == 0) {
        ns_standings_free(&s->standings);
        s->standings = ns_standings_read(&s->visitor);
        if (runs(s))
            status = ns_standings_record(&s->standings, &s->visitor, err);
    }
    return ns_await_first_rank(s->world, status, err);
}

/* The first round that a call runs also looks at the cells that have nothing to do in it. The tasks
 * of one round share out its own cells, so that each gets as many. */
static int list_orders(const sweeper *s, int round, ns_cell_order *orders)
{
    const ns_sweep_request *r = s->request;
    bool is_first = round == 0 || r->round > 0;
    ns_sweep_action action = round == 0 ? r->action : NS_SWEEP_RUN;
    int pause = round < s->rungs ? ns_sweep_halving(s->sweep)->epochs[round] : 0, count = 0;
    for (int cell = 0, place = 0; cell < s->count; cell++) {
        if (round > 0 && s->standings.cells[cell].round < round)
            continue;
        if ((r->round > 0 ? place++ : cell) % s->tasks != s->task)
            continue;
        if (s->rungs == 0 || !runs(s) || action == NS_SWEEP_OVERWRITE ||
            ns_standings_is_due(&s->standings, cell, round))
            orders[count++] = (ns_cell_order){cell, pause, action};
        else if (is_first) /* a finished cell may have to be scored again */
            orders[count++] = (ns_cell_order){
                cell, .action = round == 0 && s->standings.finished[cell] ? action : NS_SWEEP_LIST};
    }
    return count;
}

static ns_status visit_in_turn(sweeper *s, const ns_cell_order *orders, int count, ns_error *err)
{
    for (int i = 0; i < count; i++) {
        ns_status status = ns_cell_visit(&s->visitor, orders[i], err);
        if (status == NS_STOPPED || s->visitor.single)
            return status;
        s->has_erred |= status != NS_OK;
    }
    return NS_OK;
}

static ns_status visit_round(sweeper *s, int round, ns_error *err)
{
    ns_comm *world = s->world;
    ns_cell_order *orders = NS_NEW(ns_cell_order, s->count);
    int count = world->rank == 0 ? list_orders(s, round, orders) : 0;
    world->broadcast(world, &count, sizeof count, 0);
    world->broadcast(world, orders, (size_t)count * sizeof *orders, 0);
    ns_status status = s->groups.world ? ns_groups_visit(&s->groups, orders, count, err)
                                       : visit_in_turn(s, orders, count, err);
    free(orders);
    return status;
}

/* One task of a round leaves its outcome to be judged by the tasks of the next. */
static ns_status visit_rounds(sweeper *s, ns_error *err)
{
    const ns_sweep_request *r = s->request;
    NS_TRY(update_standings(s, err));
    if (!runs(s))
        return visit_round(s, 0, err);
    if (r->ranks_per_cell > 0 && r->ranks_per_cell < s->world->size)
        NS_TRY(ns_groups_open(&s->groups, &s->visitor, err));
    if (r->round > 0)
        return visit_round(s, r->round - 1, err);
    for (int round = 0; round <= s->rungs; round++) {
        NS_TRY(visit_round(s, round, err));
        if (round < s->rungs)
            NS_TRY(update_standings(s, err));
    }
    return NS_OK;
}

static ns_status count_failures(const sweeper *s, ns_error *err)
{
    int failures[] = {0, 0}; /* and all */
    for (const ns_cell_state *c = s->visitor.cells; c < s->visitor.cells + s->count; c++) {
        failures[0] += c->visited && c->state == NS_RUN_FAILED;
        failures[1] += c->visited || s->tasks == 1;
    }
    s->world->broadcast(s->world, failures, sizeof failures, 0);
    if (failures[0] == 0)
        return NS_OK;
    return ns_fail(err, NS_FAILED, "%d of %s failed; the same command tries them again",
                   failures[0], ns_plural(failures[1], "cell").text);
}

static bool has_work(const ns_cell_state *cell)
{
    return cell->state != NS_RUN_FINISHED && cell->state != NS_RUN_RUNNING &&
           cell->state != NS_RUN_DROPPED;
}

/* While an earlier round has work, a round's cells are not known, and all its places count. */
static void find_pending(const sweeper *s, bool *pending)
{
    const ns_standings *standings = &s->standings;
    int round = standings->cells ? s->request->round - 1 : -1, places = 0;
    bool is_open = false;
    for (int cell = 0; cell < s->count; cell++) {
        bool waits = has_work(&s->visitor.cells[cell]);
        if (round < 0) {
            pending[cell] = waits;
            continue;
        }
        const ns_contender *own = &standings->cells[cell];
        is_open |= own->round < round && ns_standings_is_due(standings, cell, own->round);
        if (own->round >= round)
            pending[places++] = waits && (ns_standings_is_due(standings, cell, round) ||
                                          (round == 0 && standings->finished[cell]));
    }
    for (int place = 0; is_open && place < s->count; place++)
        pending[place] = place < NS_MAX(places, standings->decisions.expected[round]);
}

static ns_status survey(const sweeper *s, ns_sweep_result *result, ns_error *err)
{
    int ranks = s->request->ranks_per_cell > 0 ? s->request->ranks_per_cell : s->world->size;
    return ns_await_first_rank(
        s->world,
        s->world->rank == 0 ? ns_survey_sweep(&s->visitor, ranks, &result->memory, err) : NS_OK,
        err);
}

static ns_status visit_all(sweeper *s, ns_sweep_result *result, ns_error *err)
{
    char *choice = ns_format("%d of %d, in %d", s->task, s->tasks, s->count);
    ns_status status = ns_ranks_agree_on_text(s->world, "the choice of cells", choice, err);
    free(choice);
    NS_TRY(status);
    result->count = s->count;
    result->rounds = s->rungs + 1;
    if (s->request->action == NS_SWEEP_COUNT)
        return NS_OK;
    if (s->request->action == NS_SWEEP_CHECK)
        return survey(s, result, err);
    status = visit_rounds(s, err);
    ns_groups_close(&s->groups);
    if (s->standings.cells)
        ns_standings_note(&s->standings, &s->visitor);
    result->pending = NS_NEW(bool, s->count);
    if (status == NS_OK && s->request->action == NS_SWEEP_PENDING && s->world->rank == 0)
        find_pending(s, result->pending);
    return status == NS_OK && (runs(s) || s->has_erred) ? count_failures(s, err) : status;
}

ns_status ns_sweep_visit(ns_sweep_result *result, const ns_sweep_request *request, ns_error *err)
{
    sweeper s = {request, .world = request->session->world};
    ns_status status = ns_comm_agree(s.world, prepare(&s, err), err);
    *result = (ns_sweep_result){.cells = s.visitor.cells};
    if (status == NS_OK)
        status = visit_all(&s, result, err);
    ns_standings_free(&s.standings);
    ns_interner_free(&s.visitor.unchanged);
    ns_sweep_free(s.sweep);
    return status;
}

void ns_sweep_result_free(ns_sweep_result *result)
{
    for (int cell = 0; cell < result->count; cell++) {
        free(result->cells[cell].folder);
        free(result->cells[cell].message);
    }
    free(result->cells);
    free(result->pending);
}
