#include "report/export.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "io/json.h"
#include "render/markup.h"

/* One function writes the header and the rows, so that they cannot disagree. */
typedef struct {
    FILE *out;
    bool header, begun;
} csv_line;

/* Whether the value is to be written. */
static bool begin_field(csv_line *line, const char *name, const char *suffix)
{
    fputs(line->begun ? "," : "", line->out);
    line->begun = true;
    if (line->header) {
        char *title = ns_format("%s%s", name, suffix);
        if (strspn(title, "abcdefghijklmnopqrstuvwxyz0123456789_.") == strlen(title))
            fputs(title, line->out);
        else
            ns_put_csv(line->out, title);
        free(title);
    }
    return !line->header;
}

static void csv_text(csv_line *line, const char *name, const char *suffix, const char *text)
{
    if (begin_field(line, name, suffix) && text && *text)
        ns_put_csv(line->out, text);
}

static void csv_number(csv_line *line, const char *name, const char *suffix, double value)
{
    if (begin_field(line, name, suffix) && isfinite(value))
        fprintf(line->out, "%.7g", value);
}

static void csv_metric(csv_line *line, const ns_report_metric *metric, const ns_report_cell *cell)
{
    if (metric->is_text) {
        ns_tally tally = ns_metric_tally(cell->runs, metric->key);
        char *text = ns_tally_text(&tally, strcmp(metric->key, NS_METRIC_PROTOCOL) != 0);
        csv_text(line, metric->key, strchr(metric->key, '.') ? "" : "_counts", text);
        free(text);
        free(tally.items);
    } else {
        ns_spread spread = ns_metric_spread(cell->runs, metric->key);
        csv_number(line, metric->key, "_mean", spread.mean);
        csv_number(line, metric->key, "_sd", spread.deviation);
        csv_number(line, metric->key, "_n", spread.count);
    }
}

static bool shares_a_run(ns_sample a, ns_sample b)
{
    for (int i = 0; i < a.count; i++) {
        for (int j = 0; j < b.count; j++) {
            if (a.items[i] == b.items[j])
                return true;
        }
    }
    return false;
}

/* The cell's point in the first series of that kind that has it, or NULL. */
static const ns_scaling_point *point_of(const ns_scaling *scaling, const ns_report_cell *cell,
                                        bool weak, const ns_scaling_series **its_series)
{
    for (int s = 0; s < scaling->count; s++) {
        const ns_scaling_series *series = &scaling->items[s];
        for (int i = 0; i < series->count && series->weak == weak; i++) {
            if (shares_a_run(series->points[i].runs, cell->runs)) {
                *its_series = series;
                return &series->points[i];
            }
        }
    }
    return NULL;
}

static void csv_to_target(csv_line *line, const char *kind, double target,
                          const ns_scaling_point *point)
{
    bool known = !isnan(target);
    csv_number(line, kind, "_target", target);
    csv_number(line, kind, "_reached", known ? (double)point->to_target.seconds.count : NAN);
    csv_number(line, kind, "_epochs_to_target_mean", known ? point->to_target.epochs.mean : NAN);
    csv_number(line, kind, "_epochs_to_target_sd", known ? point->to_target.epochs.deviation : NAN);
    csv_number(line, kind, "_s_to_target_mean", known ? point->to_target.seconds.mean : NAN);
    csv_number(line, kind, "_s_to_target_sd", known ? point->to_target.seconds.deviation : NAN);
    csv_number(line, kind, "_speed_up_to_target", known ? point->target_speed_up : NAN);
}

static void csv_scaling(csv_line *line, const ns_scaling *scaling, const ns_report_cell *cell)
{
    const ns_scaling_point *any = NULL;
    bool to_accuracy = false;
    for (int s = 0; s < scaling->count; s++)
        to_accuracy |= !isnan(scaling->items[s].target);
    for (int weak = 0; weak <= 1; weak++) {
        const char *kind = weak ? "weak" : "strong";
        const ns_scaling_series *series = NULL;
        const ns_scaling_point *point = point_of(scaling, cell, weak, &series);
        csv_text(line, kind, "_series", point ? series->label : NULL);
        csv_number(line, kind, "_speed_up", point ? point->speed_up : NAN);
        csv_number(line, kind, "_efficiency", point ? point->efficiency : NAN);
        if (to_accuracy)
            csv_to_target(line, kind, point ? series->target : NAN, point);
        any = any ? any : point;
    }
    csv_number(line, "batch", "", any ? any->batch : NAN);
    csv_number(line, "threads", "", any ? any->threads : NAN);
    csv_number(line, "items_per_s", "_mean", any ? any->speed.mean : NAN);
    csv_number(line, "items_per_s", "_sd", any ? any->speed.deviation : NAN);
    for (int part = 0; part < NS_STEP_PARTS; part++)
        csv_number(line, ns_step_part_names[part], "_share", any ? any->shares[part] : NAN);
    csv_number(line, "sent_bytes_per_step", "", any ? any->bytes_a_step : NAN);
    csv_text(line, "oversubscribed", "", !any ? NULL : any->oversubscribed ? "true" : "false");
}

static void csv_cell(csv_line *line, const ns_report *report, const ns_tally *keys,
                     const ns_report_cell *cell)
{
    csv_text(line, "cell", "", cell->label);
    csv_text(line, "name", "", cell->name);
    for (int k = 0; k < keys->count; k++)
        csv_text(line, "config.", keys->items[k].text,
                 ns_field_text(cell->config, keys->items[k].text));
    csv_text(line, "device", "", cell->device);
    csv_number(line, "ranks", "", cell->ranks > 0 ? (double)cell->ranks : NAN);
    csv_number(line, "runs", "", cell->runs.count);
    for (int state = 0; state < NS_RECORD_UNREADABLE; state++)
        csv_number(line, ns_record_state_names[state], "", cell->in_state[state]);
    ns_success success = ns_cell_success(report, cell);
    csv_number(line, "succeeded", "", success.succeeded);
    csv_number(line, "succeeded", "_share", success.share);
    for (int m = 0; m < report->metric_count; m++)
        csv_metric(line, &report->metrics[m], cell);
    if (report->scaling.count > 0)
        csv_scaling(line, &report->scaling, cell);
    char *criterion = ns_criterion_text(&report->success);
    csv_text(line, "criterion", "", criterion);
    free(criterion);
    fputc('\n', line->out);
}

void ns_report_csv(FILE *out, const ns_report *report)
{
    ns_tally keys = ns_differing_keys(report->cells.items, report->cells.count, false);
    csv_cell(&(csv_line){out, .header = true}, report, &keys, report->cells.items);
    for (int c = 0; c < report->cells.count; c++)
        csv_cell(&(csv_line){.out = out}, report, &keys, &report->cells.items[c]);
    free(keys.items);
}

/* JSON must be UTF-8, which paths and names need not be. */
static void json_text(ns_json *json, const char *key, const char *text)
{
    char *clean = ns_printable(text);
    ns_json_text(json, key, clean);
    free(clean);
}

static void json_spread(ns_json *json, ns_spread spread)
{
    ns_json_real(json, "mean", spread.mean);
    ns_json_real(json, "sd", spread.deviation);
    ns_json_int(json, "n", spread.count);
}

static void json_metric(ns_json *json, const ns_report_metric *metric, const ns_report_cell *cell)
{
    char *key = ns_printable(metric->key);
    ns_json_object(json, key);
    free(key);
    if (metric->is_text) {
        ns_tally tally = ns_metric_tally(cell->runs, metric->key);
        for (int i = 0; i < tally.count; i++) {
            char *value = ns_printable(tally.items[i].text);
            ns_json_int(json, value, tally.items[i].times);
            free(value);
        }
        free(tally.items);
    } else {
        json_spread(json, ns_metric_spread(cell->runs, metric->key));
    }
    ns_json_end_object(json);
}

static void json_cell(ns_json *json, const ns_report *report, const ns_tally *keys,
                      const ns_report_cell *cell)
{
    ns_json_object(json, NULL);
    json_text(json, "cell", cell->label);
    json_text(json, "name", cell->name);
    ns_json_object(json, "config");
    for (int k = 0; k < keys->count; k++) {
        const char *value = ns_field_text(cell->config, keys->items[k].text);
        if (value)
            json_text(json, keys->items[k].text, value);
    }
    ns_json_end_object(json);
    json_text(json, "device", cell->device);
    ns_json_real(json, "ranks", cell->ranks > 0 ? (double)cell->ranks : NAN);
    ns_json_int(json, "runs", cell->runs.count);
    for (int state = 0; state < NS_RECORD_UNREADABLE; state++)
        ns_json_int(json, ns_record_state_names[state], cell->in_state[state]);
    ns_success success = ns_cell_success(report, cell);
    ns_json_int(json, "succeeded", success.succeeded);
    ns_json_real(json, "succeeded_share", success.share);
    ns_json_object(json, "metrics");
    for (int m = 0; m < report->metric_count; m++)
        json_metric(json, &report->metrics[m], cell);
    ns_json_end_object(json);
    ns_json_array(json, "folders");
    for (int i = 0; i < cell->runs.count; i++)
        json_text(json, NULL, cell->runs.items[i]->path);
    ns_json_end_array(json);
    ns_json_end_object(json);
}

static void json_to_target(ns_json *json, const ns_scaling_point *point)
{
    ns_json_object(json, "to_target");
    ns_json_object(json, "epochs");
    json_spread(json, point->to_target.epochs);
    ns_json_end_object(json);
    ns_json_object(json, "seconds");
    json_spread(json, point->to_target.seconds);
    ns_json_end_object(json);
    ns_json_real(json, "speed_up", point->target_speed_up);
    ns_json_end_object(json);
}

static void json_point(ns_json *json, const ns_scaling_point *point, bool has_target)
{
    ns_json_object(json, NULL);
    ns_json_int(json, "ranks", point->ranks);
    ns_json_real(json, "threads", point->threads);
    ns_json_real(json, "batch", point->batch);
    ns_json_object(json, "items_per_s");
    json_spread(json, point->speed);
    ns_json_end_object(json);
    ns_json_real(json, "speed_up", point->speed_up);
    ns_json_real(json, "efficiency", point->efficiency);
    ns_json_object(json, "shares");
    for (int part = 0; part < NS_STEP_PARTS; part++)
        ns_json_real(json, ns_step_part_names[part], point->shares[part]);
    ns_json_end_object(json);
    ns_json_real(json, "sent_bytes_per_step", point->bytes_a_step);
    ns_json_bool(json, "oversubscribed", point->oversubscribed);
    ns_json_real(json, "shortest_timed_s", point->timed_seconds);
    if (has_target)
        json_to_target(json, point);
    ns_json_end_object(json);
}

static void json_scaling(ns_json *json, const ns_scaling *scaling)
{
    ns_json_array(json, "scaling");
    for (int s = 0; s < scaling->count; s++) {
        const ns_scaling_series *series = &scaling->items[s];
        ns_json_object(json, NULL);
        json_text(json, "series", series->label);
        ns_json_text(json, "kind", series->weak ? "weak" : "strong");
        ns_json_real(json, "target", series->target);
        ns_json_array(json, "points");
        for (int i = 0; i < series->count; i++)
            json_point(json, &series->points[i], !isnan(series->target));
        ns_json_end_array(json);
        ns_json_end_object(json);
    }
    ns_json_end_array(json);
}

static void json_problems(ns_json *json, const ns_records *records)
{
    ns_json_array(json, "problems");
    for (const ns_record *run = records->items; run < records->items + records->count; run++) {
        if (run->state == NS_RECORD_FINISHED)
            continue;
        ns_json_object(json, NULL);
        json_text(json, "run", run->path);
        ns_json_text(json, "state", ns_record_state_names[run->state]);
        json_text(json, "message", run->message);
        ns_json_end_object(json);
    }
    ns_json_end_array(json);
}

void ns_report_json(FILE *out, const ns_report *report)
{
    ns_json *json = ns_json_new(true);
    ns_json_int(json, "format_version", NS_JSON_VERSION);
    ns_json_int(json, "runs", report->records.count);
    for (int state = 0; state < NS_RECORD_STATES; state++)
        ns_json_int(json, ns_record_state_names[state], report->records.in_state[state]);
    char *criterion = ns_criterion_text(&report->success);
    json_text(json, "criterion", criterion);
    free(criterion);
    ns_tally keys = ns_differing_keys(report->cells.items, report->cells.count, false);
    ns_json_array(json, "cells");
    for (int c = 0; c < report->cells.count; c++)
        json_cell(json, report, &keys, &report->cells.items[c]);
    ns_json_end_array(json);
    free(keys.items);
    json_scaling(json, &report->scaling);
    json_problems(json, &report->records);
    char *text = ns_json_finish(json);
    fputs(text, out);
    free(text);
}
