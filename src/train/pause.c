#include "train/pause.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "io/csv.h"
#include "train/folder.h"

#define MAX_NOTE 256

enum { EPOCH, SCORE, LOSS, COLUMNS };

int ns_paused_epoch(const char *folder)
{
    char *path = ns_run_path(folder, NS_RUN_PAUSE_NOTE), *text;
    size_t size, length = strlen(NS_PAUSED_MARK);
    long epoch = 0;
    if (ns_read_file(path, MAX_NOTE, &text, &size, &(ns_error){""}) == NS_OK &&
        strncmp(text, NS_PAUSED_MARK, length) == 0)
        epoch = strtol(text + length, NULL, 10);
    free(text);
    free(path);
    return epoch > 0 && epoch <= INT32_MAX ? (int)epoch : 0;
}

ns_status ns_note_pause(const char *folder, int epoch, ns_error *err)
{
    char *line = ns_format(NS_PAUSED_MARK "%d\n", NS_MAX(epoch, ns_paused_epoch(folder)));
    ns_status status = ns_folder_write(folder, NS_RUN_PAUSE_NOTE, line, err);
    free(line);
    return status;
}

static bool is_better(ns_rung_figure now, ns_rung_figure best, bool by_loss)
{
    if (isnan(best.score))
        return true;
    return by_loss || now.score == best.score ? now.loss < best.loss : now.score > best.score;
}

/* Only the main model validates, so the lines of proxies and baselines have no score. */
static ns_status read_lines(ns_rung_figure *figures, int rungs, const ns_halving *halving,
                            ns_csv *log, ns_error *err)
{
    for (int column = 0; column < COLUMNS; column++)
        NS_TRY(ns_csv_require(log, column, err));
    for (;;) {
        const char *const *cells;
        bool cut_off = false;
        NS_TRY(ns_csv_next(log, &cells, err));
        if (cells)
            NS_TRY(ns_csv_check_width(log, &cut_off, err));
        if (!cells || cut_off)
            return NS_OK;
        long epoch = strtol(cells[EPOCH], NULL, 10);
        ns_rung_figure now;
        if (ns_cell_number("", cells[SCORE], &now.score, err) != NS_OK)
            continue;
        if (ns_cell_number("", cells[LOSS], &now.loss, err) != NS_OK)
            now.loss = INFINITY;
        for (int rung = 0; rung < rungs; rung++) {
            if (epoch <= halving->epochs[rung] &&
                is_better(now, figures[rung], ns_halving_is_by_loss(halving)))
                figures[rung] = now;
        }
    }
}

ns_status ns_read_rung_figures(ns_rung_figure *figures, int rungs, const ns_halving *halving,
                               const char *folder, const char *score, ns_error *err)
{
    for (int rung = 0; rung < rungs; rung++)
        figures[rung] = (ns_rung_figure){NAN, NAN};
    char *path = ns_run_path(folder, NS_RUN_LOG), *column = ns_format("validation_%s", score);
    const char *const names[COLUMNS] = {"epoch", column, NS_LOSS_COLUMN};
    ns_csv *log;
    ns_status status = ns_csv_open(&log, path, names, COLUMNS, err);
    if (status == NS_OK)
        status = read_lines(figures, rungs, halving, log, err);
    ns_csv_close(log);
    free(column);
    free(path);
    return status;
}
