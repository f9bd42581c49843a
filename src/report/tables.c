#include "report/tables.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/text.h"
#include "report/numbers.h"
#include "report/scaling_tables.h"

#define MAX_PROBLEMS_DRAWN 500

typedef struct ns_text_column column;

static void add_numbers(ns_text_table *table, const char *title, const char *key,
                        const ns_report_cell *cells)
{
    double largest = 0;
    for (int row = 0; row < table->rows; row++)
        largest = fmax(largest, fabs(ns_metric_spread(cells[row].runs, key).mean));
    column *target = ns_text_table_add(table, title, true);
    for (int row = 0; row < table->rows; row++)
        ns_set_spread(target, row, ns_metric_spread(cells[row].runs, key),
                      cells[row].in_state[NS_RECORD_FINISHED], ns_decimals_for(largest));
}

static void add_tallies(ns_text_table *table, const char *title, const char *key,
                        const ns_report_cell *cells)
{
    column *target = ns_text_table_add(table, title, false);
    for (int row = 0; row < table->rows; row++) {
        ns_tally tally = ns_metric_tally(cells[row].runs, key);
        target->texts[row] = tally.count > 0 ? ns_tally_text(&tally, true) : ns_format(NS_MISSING);
        free(tally.items);
    }
}

/* Protocols are sentences, so the table has their numbers. */
static void add_protocols(ns_text_table *table, const ns_tally *all, const ns_report_cell *cells)
{
    column *target = ns_text_table_add(table, "protocol", false);
    for (int row = 0; row < table->rows; row++) {
        ns_tally used = ns_metric_tally(cells[row].runs, NS_METRIC_PROTOCOL);
        for (int i = 0; i < used.count; i++) {
            char *before = target->texts[row];
            target->texts[row] = ns_format("%s%s%d", i ? before : "", i ? " and " : "",
                                           ns_tally_find(all, used.items[i].text) + 1);
            free(before);
        }
        free(used.items);
    }
}

static void add_counts(ns_text_table *table, const ns_report *report, const ns_report_cell *cells)
{
    char **labels = ns_text_table_add(table, "cell", false)->texts;
    char **runs = ns_text_table_add(table, "runs", true)->texts;
    char **finished = ns_text_table_add(table, "finished", true)->texts;
    column *succeeded = ns_text_table_add(table, "succeeded", true);
    for (int row = 0; row < table->rows; row++) {
        ns_success success = ns_cell_success(report, &cells[row]);
        labels[row] = ns_format("%s", cells[row].label);
        runs[row] = ns_format("%d", cells[row].runs.count);
        finished[row] = ns_format("%d", cells[row].in_state[NS_RECORD_FINISHED]);
        succeeded->texts[row] = ns_percent_text(success.share);
        if (success.ended > 0)
            succeeded->tails[row] = ns_format("(%d/%d)", success.succeeded, success.ended);
    }
}

static bool any_has(const ns_report_cell *cells, int count, const char *key)
{
    for (int c = 0; c < count; c++) {
        for (int i = 0; i < cells[c].runs.count; i++) {
            if (ns_field_text(&cells[c].runs.items[i]->metrics, key))
                return true;
        }
    }
    return false;
}

static void add_recalls(ns_text_table *table, const char *recall, const ns_report_cell *cells)
{
    column *target = ns_text_table_add(table, recall, true);
    for (int row = 0; row < table->rows; row++) {
        const ns_report_cell *cell = &cells[row / NS_RECALL_GROUPS];
        char *key = ns_format("%s.%s", ns_recall_groups[row % NS_RECALL_GROUPS], recall);
        ns_set_spread(target, row, ns_metric_spread(cell->runs, key),
                      cell->in_state[NS_RECORD_FINISHED], 3);
        free(key);
    }
}

/* As columns, the baselines would make the first table too wide to read. */
static void write_baselines(ns_document *document, const ns_report_cell *cells, int count)
{
    ns_text_table table = {.rows = count * NS_RECALL_GROUPS};
    char **labels = ns_text_table_add(&table, "cell", false)->texts;
    char **groups = ns_text_table_add(&table, "scored", false)->texts;
    for (int row = 0; row < table.rows; row++) {
        int group = row % NS_RECALL_GROUPS;
        labels[row] = ns_format("%s", group ? "" : cells[row / NS_RECALL_GROUPS].label);
        groups[row] =
            ns_format("%s", group ? ns_recall_groups[group] + strlen(NS_BASELINES) : "model");
    }
    for (int i = 0; i < NS_RECALLS; i++)
        add_recalls(&table, ns_recall_names[i], cells);
    ns_document_table(document, &table);
}

static void write_family(ns_document *document, const ns_report *report,
                         const ns_report_cell *cells, int count)
{
    ns_tally protocols = {0};
    for (int c = 0; c < count; c++) {
        for (int i = 0; i < cells[c].runs.count; i++)
            ns_tally_add(&protocols,
                         ns_field_text(&cells[c].runs.items[i]->metrics, NS_METRIC_PROTOCOL));
    }
    ns_text_table table = {.rows = count};
    add_counts(&table, report, cells);
    bool has_baselines = false;
    for (int m = 0; m < report->metric_count; m++) {
        const ns_report_metric *metric = &report->metrics[m];
        const char *key = metric->key;
        if (!metric->is_asked && !any_has(cells, count, key))
            continue;
        if (!metric->is_asked && strncmp(key, NS_BASELINES, strlen(NS_BASELINES)) == 0)
            has_baselines = true;
        else if (strcmp(key, NS_METRIC_PROTOCOL) == 0)
            add_protocols(&table, &protocols, cells);
        else if (metric->is_text)
            add_tallies(&table, strcmp(key, NS_METRIC_VERDICT) ? key : "naming", key, cells);
        else
            add_numbers(&table, strcmp(key, NS_METRIC_SECONDS) ? key : "seconds", key, cells);
    }
    ns_document_table(document, &table);
    if (has_baselines)
        write_baselines(document, cells, count);
    for (int i = 0; i < protocols.count; i++)
        ns_document_paragraph(document, "Protocol %d: %s", i + 1, protocols.items[i].text);
    free(protocols.items);
}

/* Says what makes a cell's runs less than independent repetitions on one machine. */
static void write_caveats(ns_document *document, const ns_report_cell *cell)
{
    ns_tally seeds = {0}, repeated = {0}, ranks = ns_metric_tally(cell->runs, "ranks");
    for (int i = 0; i < cell->runs.count; i++) {
        const ns_record *run = cell->runs.items[i];
        if (run->state == NS_RECORD_FINISHED)
            ns_tally_add(&seeds, ns_field_text(&run->config, "seed"));
    }
    for (int i = 0; i < seeds.count; i++)
        ns_tally_add(&repeated, seeds.items[i].times > 1 ? seeds.items[i].text : NULL);
    char *repeated_text = ns_tally_text(&repeated, false),
         *ranks_text = ns_tally_text(&ranks, false);
    if (repeated.count > 0)
        ns_document_paragraph(document,
                              "Note: %s has more than one run of seed %s, so its deviations "
                              "understate those between seeds.",
                              cell->label, repeated_text);
    if (ranks.count > 1)
        ns_document_paragraph(document, "Note: the times of %s mix runs on %s ranks.", cell->label,
                              ranks_text);
    free(repeated_text);
    free(ranks_text);
    free(seeds.items);
    free(repeated.items);
    free(ranks.items);
}

void ns_write_cells(ns_document *document, const ns_report *report)
{
    const ns_report_cell *cells = report->cells.items;
    int count = report->cells.count;
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(cells[end].family, cells[first].family) == 0)
            end++;
        write_family(document, report, cells + first, end - first);
    }
    char states[128] = "", *criterion = ns_criterion_text(&report->success);
    for (int state = 0, length = 0; state < NS_RECORD_STATES; state++) {
        if (report->records.in_state[state] > 0)
            length += snprintf(states + length, sizeof states - (size_t)length, "%s%d %s",
                               length ? ", " : "", report->records.in_state[state],
                               ns_record_state_names[state]);
    }
    ns_document_paragraph(document, "%s in %s: %s. Mean ± sample deviation of finished runs.",
                          ns_plural(report->records.count, "run").text,
                          ns_plural(count, "cell").text, states);
    ns_document_paragraph(
        document, "Succeeded: of the runs that finished or failed, those that %s.", criterion);
    free(criterion);
    for (int c = 0; c < count; c++)
        write_caveats(document, &cells[c]);
}

void ns_write_problems(ns_document *document, const ns_report *report)
{
    const ns_records *records = &report->records;
    int count = records->count - records->in_state[NS_RECORD_FINISHED];
    if (count == 0)
        return;
    ns_text_table table = {.rows = count};
    if (document->medium == NS_MEDIUM_HTML)
        table.rows = NS_MIN(count, MAX_PROBLEMS_DRAWN);
    char **paths = ns_text_table_add(&table, "run", false)->texts;
    char **states = ns_text_table_add(&table, "state", false)->texts;
    char **messages = ns_text_table_add(&table, "message", false)->texts;
    static const ns_record_state order[] = {NS_RECORD_FAILED, NS_RECORD_UNREADABLE,
                                            NS_RECORD_UNFINISHED};
    int row = 0;
    for (int s = 0; s < NS_COUNT(order); s++) {
        for (int i = 0; i < records->count && row < table.rows; i++) {
            const ns_record *run = &records->items[i];
            if (run->state != order[s])
                continue;
            paths[row] = ns_format("%s", run->path);
            states[row] = ns_format("%s", ns_record_state_names[run->state]);
            messages[row++] = ns_format("%s", run->message);
        }
    }
    ns_document_heading(document, "Runs without results");
    ns_document_table(document, &table);
    if (row < count)
        ns_document_paragraph(document, "Left out: %d more, which the Markdown report lists.",
                              count - row);
}

static void write_text(ns_document *document, const ns_report *report)
{
    ns_write_cells(document, report);
    ns_write_scaling(document, &report->scaling);
    ns_write_problems(document, report);
}

void ns_report_terminal(FILE *out, const ns_report *report)
{
    write_text(&(ns_document){out, NS_MEDIUM_TERMINAL, false}, report);
}

void ns_report_markdown(FILE *out, const ns_report *report)
{
    write_text(&(ns_document){out, NS_MEDIUM_MARKDOWN, false}, report);
}
