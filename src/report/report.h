/* Everything that `nesy report` knows about a set of runs. */
#ifndef NS_REPORT_REPORT_H
#define NS_REPORT_REPORT_H

#include <stdio.h>

#include "report/criterion.h"
#include "report/scaling.h"

/* Shown whichever metrics are asked for. */
#define NS_METRIC_VERDICT "naming.verdict"
#define NS_METRIC_SECONDS "timing.total_s"
#define NS_METRIC_PROTOCOL "test.protocol"

/* A scene-graph run has each recall in each group: its own, then those of the baselines. */
#define NS_BASELINES "baselines."
#define NS_RECALLS 3
#define NS_RECALL_GROUPS 4
extern const char *const ns_recall_names[NS_RECALLS], *const ns_recall_groups[NS_RECALL_GROUPS];

typedef struct {
    char *key;
    bool is_text;  /* its values are counted, not averaged */
    bool is_asked; /* so it keeps its column even without values */
} ns_report_metric;

typedef struct {
    ns_records records;
    ns_report_cells cells;
    ns_scaling scaling;
    ns_criterion success;
    ns_report_metric *metrics;
    int metric_count;
} ns_report;

/* `metrics` and `success` are the options' texts, or NULL; `target` is as in ns_scaling_find. Free
 * *report on failure too. */
ns_status ns_report_build(ns_report *report, const char *const *folders, int count,
                          const char *metrics, const char *success, double target,
                          ns_config_completer *complete, ns_error *err);
void ns_report_free(ns_report *report);

typedef struct {
    int ended, succeeded; /* a run has ended if it finished or failed */
    double share;         /* NaN if none ended */
} ns_success;

ns_success ns_cell_success(const ns_report *report, const ns_report_cell *cell);

#endif
