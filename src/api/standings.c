#include "api/standings.h"

#include <math.h>

#include "core/memory.h"
#include "train/edition.h"
#include "train/pause.h"

#define RECORD_HEADER "epoch,cell,score,loss,mean_score,mean_loss,place,rivals,kept,decision\n"

typedef struct {
    ns_interner brackets, settings;
} numbering;

/* Different configs never compete, whatever keys they have in common. */
static void number(ns_contender *contender, numbering *seen, const ns_sweep *sweep, int cell,
                   const ns_config *config)
{
    int64_t key[] = {ns_sweep_config_number(sweep, cell), (int64_t)ns_bracket_hash(config),
                     (int64_t)ns_setting_hash(config)};
    contender->bracket = ns_intern(&seen->brackets, key, 2);
    contender->setting = ns_intern(&seen->settings, key, 3);
}

static void free_numbering(numbering *seen)
{
    ns_interner_free(&seen->brackets);
    ns_interner_free(&seen->settings);
}

ns_status ns_standings_check(const ns_cell_visitor *visitor, ns_error *err)
{
    const ns_halving *halving = ns_sweep_halving(visitor->sweep);
    numbering seen = {0};
    ns_status status = NS_OK;
    for (int cell = 0; status == NS_OK && cell < ns_sweep_cells(visitor->sweep); cell++) {
        if (!ns_sweep_is_sample(visitor->sweep, cell))
            continue;
        ns_workspace w;
        if ((status = ns_cell_configure(visitor, cell, &w, err)) == NS_OK) {
            number(&(ns_contender){0}, &seen, visitor->sweep, cell, w.config);
            status = ns_halving_check_figure(halving, w.family->columns.score, err);
        }
        ns_workspace_free(&w);
    }
    if (status == NS_OK && seen.settings.count == seen.brackets.count)
        status = ns_fail(err, NS_BAD_INPUT,
                         "%s: halving has no two settings to compare: seeds count together, and "
                         "other configs, data, knowledge or scoring do not compete",
                         halving->place);
    free_numbering(&seen);
    return status;
}

/* The figures of a run with other settings say nothing of this cell. */
static ns_status read_progress(ns_contender *contender, bool *finished, const ns_workspace *w,
                               const ns_halving *halving, const char *folder, ns_error *err)
{
    ns_edition_adopt(w->config, folder, ns_comm_solo());
    ns_resumption resumption;
    NS_TRY(ns_resume_check_settings(&resumption, folder, w->config, err));
    int paused = ns_paused_epoch(folder), reached = 0;
    while (reached < halving->rungs && (resumption.finished || halving->epochs[reached] <= paused))
        reached++;
    contender->figures = NS_NEW(ns_rung_figure, reached);
    if (reached > 0 && ns_read_rung_figures(contender->figures, reached, halving, folder,
                                            w->family->columns.score, err) != NS_OK)
        ns_log("warning: %s; halving cannot judge that cell", err->message);
    contender->reached = reached;
    contender->failed = ns_folder_has(folder, NS_RUN_FAILURE);
    *finished = resumption.finished;
    return NS_OK;
}

ns_standings ns_standings_read(const ns_cell_visitor *visitor)
{
    const ns_halving *halving = ns_sweep_halving(visitor->sweep);
    int count = ns_sweep_cells(visitor->sweep);
    ns_standings s = {NS_NEW(ns_contender, count), NS_NEW(bool, count), .count = count};
    numbering seen = {0};
    for (int cell = 0; cell < count; cell++) {
        ns_contender *contender = &s.cells[cell];
        char *folder = ns_cell_path(visitor, cell);
        ns_workspace w;
        ns_error ignored; /* the cell's visit reports it */
        ns_status status = ns_cell_configure(visitor, cell, &w, &ignored);
        if (status == NS_OK) {
            number(contender, &seen, visitor->sweep, cell, w.config);
            status = read_progress(contender, &s.finished[cell], &w, halving, folder, &ignored);
        } else {
            contender->bracket = ns_intern(&seen.brackets, &(int64_t){cell}, 1);
            contender->setting = ns_intern(&seen.settings, &(int64_t){cell}, 1);
        }
        contender->failed |= status != NS_OK;
        ns_workspace_free(&w);
        free(folder);
    }
    free_numbering(&seen);
    s.decisions = ns_halving_decide(halving, s.cells, count);
    return s;
}

void ns_standings_free(ns_standings *standings)
{
    for (int cell = 0; cell < standings->count; cell++)
        free(standings->cells[cell].figures);
    free(standings->cells);
    free(standings->finished);
    free(standings->decisions.items);
    *standings = (ns_standings){0};
}

bool ns_standings_is_due(const ns_standings *standings, int cell, int round)
{
    const ns_contender *contender = &standings->cells[cell];
    return !standings->finished[cell] && contender->round >= round && contender->reached <= round;
}

static char *reason_for(const ns_decision *d, const ns_halving *halving)
{
    int epoch = halving->epochs[d->rung];
    if (d->has_failure)
        return ns_format(NS_DROPPED_MARK "%d, since another seed of it failed", epoch);
    bool by_loss = ns_halving_is_by_loss(halving);
    return ns_format(NS_DROPPED_MARK
                     "%d, in place %d of %d with a validation %s of %.4g; the best %d go on",
                     epoch, d->place, d->rivals, by_loss ? "loss" : "score",
                     by_loss ? d->mean.loss : d->mean.score, d->kept);
}

/* Many jobs may record one decision. */
static ns_status write_if_new(const char *folder, const char *file, const char *text, bool *is_new,
                              ns_error *err)
{
    char *path = ns_run_path(folder, file), *before;
    size_t size;
    *is_new =
        ns_read_file(path, strlen(text), &before, &size, err) != NS_OK || strcmp(before, text) != 0;
    free(before);
    free(path);
    return *is_new ? ns_folder_write(folder, file, text, err) : NS_OK;
}

static ns_status mark_dropped(const ns_decision *d, const ns_cell_visitor *visitor, ns_error *err)
{
    char *folder = ns_cell_path(visitor, d->cell);
    char *reason = reason_for(d, ns_sweep_halving(visitor->sweep));
    char *line = ns_format("%s\n", reason);
    bool is_new = false;
    ns_status status = ns_check_replaceable(folder, NS_RUN_DROP_NOTE, NS_DROPPED_MARK, err);
    if (status == NS_OK)
        status = write_if_new(folder, NS_RUN_DROP_NOTE, line, &is_new, err);
    if (status == NS_OK && is_new)
        ns_log("dropped %s %s", folder, reason);
    free(line);
    free(reason);
    free(folder);
    return status;
}

static ns_status unmark(const ns_cell_visitor *visitor, int cell, ns_error *err)
{
    char *folder = ns_cell_path(visitor, cell), *path = ns_run_path(folder, NS_RUN_DROP_NOTE);
    ns_status status = ns_file_authorship(path, NS_DROPPED_MARK) == NS_FILE_OURS
                           ? ns_folder_remove(folder, NS_RUN_DROP_NOTE, err)
                           : NS_OK;
    free(path);
    free(folder);
    return status;
}

static void put_number(FILE *out, double value)
{
    fputc(',', out);
    if (!isnan(value))
        fprintf(out, "%.6g", value);
}

/* A cell's folder has no character that CSV or a spreadsheet would act on. */
static char *record_text(const ns_standings *s, const ns_sweep *sweep)
{
    ns_text_builder text;
    FILE *out = ns_text_begin(&text);
    fputs(RECORD_HEADER, out);
    for (const ns_decision *d = s->decisions.items; d < s->decisions.items + s->decisions.count;
         d++) {
        char *folder = ns_sweep_folder(sweep, d->cell);
        ns_rung_figure own = s->cells[d->cell].figures[d->rung];
        fprintf(out, "%d,%s", ns_sweep_halving(sweep)->epochs[d->rung], folder);
        double figures[] = {own.score, own.loss, d->mean.score, d->mean.loss};
        for (int i = 0; i < NS_COUNT(figures); i++)
            put_number(out, figures[i]);
        fprintf(out, ",%d,%d,%d,%s\n", d->place, d->rivals, d->kept,
                d->dropped ? "dropped" : "kept");
        free(folder);
    }
    return ns_text_end(&text);
}

ns_status ns_standings_record(const ns_standings *s, const ns_cell_visitor *visitor, ns_error *err)
{
    const char *out = visitor->request->out;
    NS_TRY(ns_check_replaceable(out, NS_HALVING_RECORD, RECORD_HEADER, err));
    for (int cell = 0; cell < s->count; cell++) {
        if (!s->cells[cell].dropped)
            NS_TRY(unmark(visitor, cell, err));
    }
    for (const ns_decision *d = s->decisions.items; d < s->decisions.items + s->decisions.count;
         d++) {
        if (d->dropped && !s->finished[d->cell])
            NS_TRY(mark_dropped(d, visitor, err));
    }
    if (s->decisions.count == 0)
        return ns_folder_has(out, NS_HALVING_RECORD) ? ns_folder_remove(out, NS_HALVING_RECORD, err)
                                                     : NS_OK;
    char *text = record_text(s, visitor->sweep);
    ns_status status = write_if_new(out, NS_HALVING_RECORD, text, &(bool){false}, err);
    free(text);
    return status;
}

void ns_standings_note(const ns_standings *s, const ns_cell_visitor *visitor)
{
    for (int cell = 0; cell < s->count; cell++) {
        const ns_cell_state *report = &visitor->cells[cell];
        if (report->visited && report->state == NS_RUN_BROKEN_OFF && s->cells[cell].reached > 0)
            ns_cell_note(visitor, cell, NS_RUN_PAUSED, NULL);
    }
    for (const ns_decision *d = s->decisions.items; d < s->decisions.items + s->decisions.count;
         d++) {
        const ns_cell_state *report = &visitor->cells[d->cell];
        if (!d->dropped || s->finished[d->cell] || !report->visited ||
            report->state == NS_RUN_RUNNING)
            continue;
        char *reason = reason_for(d, ns_sweep_halving(visitor->sweep));
        ns_cell_note(visitor, d->cell, NS_RUN_DROPPED, reason);
        free(reason);
    }
}
