#include "report/scaling_tables.h"

#include <math.h>

#include "core/memory.h"
#include "core/text.h"
#include "report/numbers.h"

#define BRIEF_SECONDS 1.0

typedef struct ns_text_column column;

static char *bytes_text(double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    int unit = 0;
    for (; bytes >= 999.5 && unit + 1 < NS_COUNT(units); unit++)
        bytes /= 1000;
    return isfinite(bytes) ? ns_format("%.3g %s", bytes, units[unit]) : ns_format(NS_MISSING);
}

static void write_series(ns_document *document, const ns_scaling_series *series)
{
    enum { RANKS, THREADS, BATCH, RUNS, SPEED, SPEED_UP, EFFICIENCY, SHARES };
    static const char *const titles[] = {"ranks",   "threads",  "batch",     "runs",
                                         "items/s", "speed-up", "efficiency"};
    ns_text_table table = {.rows = series->count};
    for (int i = 0; i < NS_COUNT(titles); i++)
        ns_text_table_add(&table, titles[i], true);
    for (int part = 0; part < NS_STEP_PARTS; part++)
        ns_text_table_add(&table, ns_step_part_names[part], true);
    ns_text_table_add(&table, "sent a step", true);
    char **notes = ns_text_table_add(&table, "", false)->texts;
    column *columns = table.items;
    for (int row = 0; row < series->count; row++) {
        const ns_scaling_point *point = &series->points[row];
        ns_tally threads = ns_metric_tally(point->runs, "threads");
        columns[RANKS].texts[row] = ns_format("%d", point->ranks);
        columns[THREADS].texts[row] = ns_tally_text(&threads, false);
        columns[BATCH].texts[row] = ns_number_text(point->batch, 0);
        columns[RUNS].texts[row] = ns_format("%d", point->runs.count);
        ns_set_spread(&columns[SPEED], row, point->speed, 0,
                      ns_decimals_for(series->points->speed.mean));
        columns[SPEED_UP].texts[row] = ns_number_text(point->speed_up, 2);
        columns[EFFICIENCY].texts[row] = ns_format("%.0f%%", 100 * point->efficiency);
        for (int part = 0; part < NS_STEP_PARTS; part++)
            columns[SHARES + part].texts[row] = ns_percent_text(point->shares[part]);
        columns[SHARES + NS_STEP_PARTS].texts[row] = bytes_text(point->bytes_a_step);
        if (point->oversubscribed)
            notes[row] = ns_format("oversubscribed");
        free(threads.items);
    }
    ns_document_paragraph(document, "%s scaling of %s", series->weak ? "Weak" : "Strong",
                          series->label);
    ns_document_table(document, &table);
}

static void write_to_target(ns_document *document, const ns_scaling_series *series)
{
    enum { RANKS, BATCH, REACHED, EPOCHS, SECONDS, SPEED_UP, SPEED };
    static const char *const titles[] = {"ranks",   "batch",    "reached", "epochs",
                                         "seconds", "speed-up", "items/s"};
    ns_text_table table = {.rows = series->count};
    for (int i = 0; i < NS_COUNT(titles); i++)
        ns_text_table_add(&table, titles[i], true);
    char **notes = ns_text_table_add(&table, "", false)->texts;
    column *columns = table.items;
    double longest = 0;
    for (int row = 0; row < series->count; row++)
        longest = fmax(longest, series->points[row].to_target.seconds.mean);
    for (int row = 0; row < series->count; row++) {
        const ns_scaling_point *point = &series->points[row];
        ns_time_to_accuracy time = point->to_target;
        columns[RANKS].texts[row] = ns_format("%d", point->ranks);
        columns[BATCH].texts[row] = ns_number_text(point->batch, 0);
        columns[REACHED].texts[row] = ns_format("%d of %d", time.seconds.count, point->runs.count);
        ns_set_spread(&columns[EPOCHS], row, time.epochs, 0, 1);
        ns_set_spread(&columns[SECONDS], row, time.seconds, 0, ns_decimals_for(longest));
        columns[SPEED_UP].texts[row] = ns_number_text(point->target_speed_up, 2);
        ns_set_spread(&columns[SPEED], row, point->speed, 0,
                      ns_decimals_for(series->points->speed.mean));
        if (point->oversubscribed)
            notes[row] = ns_format("oversubscribed");
    }
    ns_document_paragraph(document, "Time to a validation accuracy of %g in %s scaling of %s",
                          series->target, series->weak ? "weak" : "strong", series->label);
    ns_document_table(document, &table);
}

void ns_write_scaling(ns_document *document, const ns_scaling *scaling)
{
    if (scaling->count == 0)
        return;
    ns_document_heading(document, "Scaling");
    bool oversubscribed = false, to_target = false;
    double shortest = INFINITY;
    for (const ns_scaling_series *s = scaling->items; s < scaling->items + scaling->count; s++) {
        bool has_target = !isnan(s->target);
        (has_target ? write_to_target : write_series)(document, s);
        to_target |= has_target;
        for (int i = 0; i < s->count; i++) {
            oversubscribed |= s->points[i].oversubscribed;
            shortest = has_target ? shortest : fmin(shortest, s->points[i].timed_seconds);
        }
    }
    ns_document_paragraph(document,
                          "Speed-up and efficiency are against the first row; data to exchange are "
                          "shares of a step's time.");
    if (to_target)
        ns_document_paragraph(
            document, "Epochs and seconds are those of the runs that reached the accuracy, at the "
                      "first validation that did. The seconds are in training steps alone, without "
                      "loading, the search, the proxy, validation and checkpoints.");
    if (shortest < BRIEF_SECONDS)
        ns_document_paragraph(document, "A run was timed for only %.2g s, too briefly to trust.",
                              shortest);
    if (oversubscribed)
        ns_document_paragraph(document, "Oversubscribed ranks shared cores or a GPU, so those rows "
                                        "do not show how more hardware would do.");
}
