#include "report/report.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/text.h"

#define DEFAULT_METRIC "test.acc_z"
#define DEFAULT_SUCCESS DEFAULT_METRIC ">=0.9"

static const char *const usual_metrics[] = {
    "test.acc_y", "test.acc_z", "test.acc_z_renamed", "ood1.acc_y", "ood2.acc_y",
};

const char *const ns_recall_names[NS_RECALLS] = {"recall_50", "mean_recall_50",
                                                 "zero_shot_recall_50"};
const char *const ns_recall_groups[NS_RECALL_GROUPS] = {
    "test", NS_BASELINES "frequency", NS_BASELINES "neural_only", NS_BASELINES "rules_only"};

/* How many runs have the metric with that type. */
static int having(const ns_records *records, const char *key, ns_field_type type)
{
    int count = 0;
    for (int i = 0; i < records->count; i++) {
        const ns_field *field = ns_field_find(&records->items[i].metrics, key);
        count += field && field->type == type;
    }
    return count;
}

static bool is_measured(const ns_records *records, const char *key)
{
    return having(records, key, NS_FIELD_NUMBER) || having(records, key, NS_FIELD_TEXT);
}

/* Until a run has finished, any name may be right. */
static ns_status check_metric(const ns_records *records, const char *option, const char *key,
                              ns_error *err)
{
    if (records->in_state[NS_RECORD_FINISHED] == 0 || is_measured(records, key) ||
        having(records, key, NS_FIELD_NULL))
        return NS_OK;
    if (having(records, key, NS_FIELD_LIST))
        return ns_fail(err, NS_BAD_INPUT, "%s: %s is a list, not one value", option, key);
    ns_suggestion suggestion = {.word = key};
    for (int i = 0; i < records->count; i++) {
        const ns_fields *metrics = &records->items[i].metrics;
        for (int k = 0; k < metrics->count; k++) {
            if (metrics->items[k].type != NS_FIELD_LIST)
                ns_suggest(&suggestion, metrics->items[k].key);
        }
    }
    return ns_fail(err, NS_BAD_INPUT, "%s: no run has the metric %.200s; did you mean %s?", option,
                   key, suggestion.nearest);
}

static void add_metric(ns_report *report, const char *key, bool is_asked)
{
    for (int i = 0; i < report->metric_count; i++) {
        if (strcmp(report->metrics[i].key, key) == 0)
            return;
    }
    if (!is_asked && !is_measured(&report->records, key))
        return;
    NS_GROW(report->metrics, report->metric_count);
    report->metrics[report->metric_count++] = (ns_report_metric){
        ns_format("%s", key), having(&report->records, key, NS_FIELD_TEXT) > 0, is_asked};
}

static ns_status choose_metrics(ns_report *report, const char *asked, ns_error *err)
{
    for (int i = 0; !asked && i < NS_COUNT(usual_metrics); i++)
        add_metric(report, usual_metrics[i], false);
    for (int i = 0; !asked && i < NS_RECALL_GROUPS * NS_RECALLS; i++) {
        char *key =
            ns_format("%s.%s", ns_recall_groups[i / NS_RECALLS], ns_recall_names[i % NS_RECALLS]);
        add_metric(report, key, false);
        free(key);
    }
    while (asked && *(asked += strspn(asked, ", "))) {
        char *key = ns_format("%.*s", (int)strcspn(asked, ", "), asked);
        asked += strlen(key);
        ns_status status = check_metric(&report->records, "--metrics", key, err);
        add_metric(report, key, true);
        free(key);
        NS_TRY(status);
    }
    add_metric(report, NS_METRIC_VERDICT, false);
    add_metric(report, NS_METRIC_SECONDS, false);
    add_metric(report, NS_METRIC_PROTOCOL, false);
    return NS_OK;
}

static ns_status check_condition(const ns_records *records, const ns_condition *condition,
                                 ns_error *err)
{
    const char *key = condition->metric, *value = condition->value;
    NS_TRY(check_metric(records, "--success", key, err));
    bool is_word = isnan(condition->number);
    bool is_flag = strcmp(value, "true") == 0 || strcmp(value, "false") == 0;
    if (is_word && !is_flag && having(records, key, NS_FIELD_NUMBER))
        return ns_fail(err, NS_BAD_INPUT, "--success: %s is a number, and %.200s is not", key,
                       value);
    if (!is_word && having(records, key, NS_FIELD_TEXT))
        return ns_fail(err, NS_BAD_INPUT, "--success: %s is text; compare it with = and a word",
                       key);
    return NS_OK;
}

static ns_status choose_default_success(ns_report *report, ns_error *err)
{
    int measured = having(&report->records, DEFAULT_METRIC, NS_FIELD_NUMBER);
    NS_TRY(ns_criterion_parse(&report->success, measured ? DEFAULT_SUCCESS : "finished", err));
    report->success.where_measured = measured < report->records.in_state[NS_RECORD_FINISHED];
    if (having(&report->records, "test.constant_acc_y", NS_FIELD_NUMBER))
        report->success.otherwise = "test.acc_y";
    return NS_OK;
}

ns_status ns_report_build(ns_report *report, const char *const *folders, int count,
                          const char *metrics, const char *success, double target,
                          ns_config_completer *complete, ns_error *err)
{
    *report = (ns_report){0};
    if (success)
        NS_TRY(ns_criterion_parse(&report->success, success, err));
    NS_TRY(ns_records_find(&report->records, folders, count, err));
    ns_records_align(&report->records, complete);
    for (int i = 0; i < report->success.count; i++)
        NS_TRY(check_condition(&report->records, &report->success.conditions[i], err));
    if (!success)
        NS_TRY(choose_default_success(report, err));
    NS_TRY(choose_metrics(report, metrics, err));
    report->cells = ns_report_cells_group(&report->records);
    report->scaling = ns_scaling_find(&report->cells, target);
    return NS_OK;
}

void ns_report_free(ns_report *report)
{
    for (int i = 0; i < report->metric_count; i++)
        free(report->metrics[i].key);
    free(report->metrics);
    ns_criterion_free(&report->success);
    ns_scaling_free(&report->scaling);
    ns_report_cells_free(&report->cells);
    ns_records_free(&report->records);
    *report = (ns_report){0};
}

ns_success ns_cell_success(const ns_report *report, const ns_report_cell *cell)
{
    ns_success success = {cell->in_state[NS_RECORD_FINISHED] + cell->in_state[NS_RECORD_FAILED], 0,
                          NAN};
    for (int i = 0; i < cell->runs.count; i++)
        success.succeeded += ns_criterion_met(&report->success, cell->runs.items[i]);
    if (success.ended > 0)
        success.share = (double)success.succeeded / success.ended;
    return success;
}
