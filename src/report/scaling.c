#include "report/scaling.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/memory.h"

#define SPEED "timing.train_items_per_s"

const char *const ns_step_part_names[NS_STEP_PARTS] = {"data", "compute", "all_reduce", "exchange"};

static double batch_of(const ns_report_cell *cell)
{
    return ns_field_number(cell->config, "train.batch");
}

/* A seed that was resumed on other ranks stays in its cell, but says nothing about its speed. */
static bool is_timed(const ns_report_cell *cell, const ns_record *run)
{
    double speed = ns_field_number(&run->metrics, SPEED);
    return ns_record_ranks(run) == cell->ranks && speed > 0 && isfinite(speed);
}

static bool can_be_point(const ns_report_cell *cell)
{
    bool timed = false;
    for (int i = 0; i < cell->runs.count; i++)
        timed |= is_timed(cell, cell->runs.items[i]);
    return timed && cell->ranks > 0 && batch_of(cell) > 0;
}

static bool in_one_series(const ns_report_cell *a, const ns_report_cell *b, bool weak)
{
    return (weak ? batch_of(a) * b->ranks == batch_of(b) * a->ranks : batch_of(a) == batch_of(b)) &&
           strcmp(a->setup, b->setup) == 0;
}

static double mean(const ns_scaling_point *point, const char *metric)
{
    return ns_metric_spread(point->runs, metric).mean;
}

static void measure(ns_scaling_point *point, const ns_scaling_point *first)
{
    point->speed = ns_metric_spread(point->runs, SPEED);
    point->speed_up = point->speed.mean / first->speed.mean;
    point->efficiency = point->speed_up * first->ranks / point->ranks;
    point->threads = mean(point, "threads");
    point->oversubscribed = mean(point, "environment.oversubscribed") > 0;
    point->bytes_a_step = (mean(point, "traffic.all_reduce.sent_bytes") +
                           mean(point, "traffic.exchange.sent_bytes")) /
                          mean(point, "timing.steps");
    point->timed_seconds = NAN;
    for (int i = 0; i < point->runs.count; i++)
        point->timed_seconds =
            fmin(point->timed_seconds,
                 ns_field_number(&point->runs.items[i]->metrics, "timing.train_s"));
    double total = 0;
    for (int part = 0; part < NS_STEP_PARTS; part++) {
        char metric[32];
        snprintf(metric, sizeof metric, "timing.%s_s", ns_step_part_names[part]);
        total += point->shares[part] = mean(point, metric);
    }
    for (int part = 0; part < NS_STEP_PARTS; part++)
        point->shares[part] /= total;
}

static bool all_reach_the_target(const ns_scaling_point *point)
{
    return point->to_target.seconds.count == point->runs.count;
}

static void measure_to_target(ns_scaling_series *series, double target)
{
    const ns_scaling_point *first = series->points;
    series->target = ns_default_target(first->runs);
    if (!isnan(series->target) && !isnan(target))
        series->target = target;
    for (ns_scaling_point *point = series->points; point < first + series->count; point++) {
        point->to_target = ns_time_to_reach(point->runs, series->target);
        point->target_speed_up = all_reach_the_target(first) && all_reach_the_target(point)
                                     ? first->to_target.seconds.mean / point->to_target.seconds.mean
                                     : NAN;
    }
}

/* The label without the words that the points of a series differ in. */
static char *common_label(const ns_report_cell *cell)
{
    char *label = ns_format("%s", cell->label), *end = label;
    for (const char *word = cell->label; *word;) {
        size_t length = 1 + strcspn(word + 1, " ");
        if (strncmp(word, " ranks=", 7) != 0 && strncmp(word, " train.batch=", 13) != 0)
            end = mempcpy(end, word, length);
        word += length;
    }
    *end = '\0';
    return label;
}

static char *series_label(const ns_report_cell *const *cells, int count, bool weak)
{
    char **labels = NS_NEW(char *, count);
    ns_tally distinct = {0};
    ns_tally_add(&distinct, labels[0] = common_label(cells[0]));
    for (int i = 1; i < count; i++)
        ns_tally_add(&distinct, labels[i] = common_label(cells[i]));
    const char *first = distinct.items[0].text, *last = distinct.items[distinct.count - 1].text;
    const char *joint = distinct.count == 1 ? "" : distinct.count == 2 ? ", " : " … ";
    char *label = ns_format("%s%s%s (batch %g%s)", first, joint, *joint ? last : "",
                            batch_of(*cells) / (weak ? (*cells)->ranks : 1), weak ? " a rank" : "");
    for (int i = 0; i < count; i++)
        free(labels[i]);
    free(labels);
    free(distinct.items);
    return label;
}

/* The cells come sorted by ranks. Those of one rank count make one point. */
static void add_series(ns_scaling *scaling, const ns_report_cell *const *cells, int count,
                       bool weak)
{
    if (cells[0]->ranks == cells[count - 1]->ranks)
        return;
    ns_scaling_series series = {weak, series_label(cells, count, weak),
                                NS_NEW(ns_scaling_point, count), 0, NAN};
    for (int c = 0; c < count; c++) {
        if (c == 0 || cells[c]->ranks != cells[c - 1]->ranks)
            series.points[series.count++] =
                (ns_scaling_point){.ranks = cells[c]->ranks, .batch = batch_of(cells[c])};
        for (int i = 0; i < cells[c]->runs.count; i++) {
            if (is_timed(cells[c], cells[c]->runs.items[i]))
                ns_sample_add(&series.points[series.count - 1].runs, cells[c]->runs.items[i]);
        }
    }
    for (int i = 0; i < series.count; i++)
        measure(&series.points[i], series.points);
    NS_GROW(scaling->items, scaling->count);
    scaling->items[scaling->count++] = series;
}

/* A name with several rank counts is a study of its own, say on another network. Cells whose name
 * has one rank count, such as a shared baseline, belong to each study. */
static void add_studies(ns_scaling *scaling, const ns_report_cell *const *cells, int count,
                        bool weak)
{
    ns_tally names = {0}, studies = {0};
    for (int c = 0; c < count; c++)
        ns_tally_add(&names, cells[c]->name);
    for (int n = 0; n < names.count; n++)
        ns_tally_add(&studies, names.items[n].times > 1 ? names.items[n].text : NULL);
    const ns_report_cell **chosen = NS_NEW(const ns_report_cell *, count);
    for (int task = 0; task < NS_MAX(studies.count, 1); task++) {
        int length = 0;
        for (int c = 0; c < count; c++) {
            int place = ns_tally_find(&studies, cells[c]->name);
            if (place < 0 || place == task)
                chosen[length++] = cells[c];
        }
        if (length > 1)
            add_series(scaling, chosen, length, weak);
    }
    free(chosen);
    free(names.items);
    free(studies.items);
}

static int by_ranks(const void *a, const void *b)
{
    return (*(const ns_report_cell *const *)a)->ranks - (*(const ns_report_cell *const *)b)->ranks;
}

ns_scaling ns_scaling_find(const ns_report_cells *cells, double target)
{
    ns_scaling scaling = {0};
    const ns_report_cell **group = NS_NEW(const ns_report_cell *, cells->count);
    bool *waiting = NS_NEW(bool, cells->count);
    for (int weak = 0; weak <= 1; weak++) {
        for (int c = 0; c < cells->count; c++)
            waiting[c] = can_be_point(&cells->items[c]);
        for (int first = 0; first < cells->count; first++) {
            if (!waiting[first])
                continue;
            int count = 0;
            for (int c = first; c < cells->count; c++) {
                if (waiting[c] && in_one_series(&cells->items[first], &cells->items[c], weak)) {
                    waiting[c] = false;
                    group[count++] = &cells->items[c];
                }
            }
            qsort(group, (size_t)count, sizeof(const ns_report_cell *), by_ranks);
            add_studies(&scaling, group, count, weak);
        }
    }
    for (int s = 0; s < scaling.count; s++)
        measure_to_target(&scaling.items[s], target);
    free(waiting);
    free(group);
    return scaling;
}

void ns_scaling_free(ns_scaling *scaling)
{
    for (int s = 0; s < scaling->count; s++) {
        for (int i = 0; i < scaling->items[s].count; i++)
            free(scaling->items[s].points[i].runs.items);
        free(scaling->items[s].points);
        free(scaling->items[s].label);
    }
    free(scaling->items);
    *scaling = (ns_scaling){0};
}
