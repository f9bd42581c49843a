/* Finds scaling studies among the cells of a report. */
#ifndef NS_REPORT_SCALING_H
#define NS_REPORT_SCALING_H

#include "report/grouping.h"
#include "report/time_to_accuracy.h"

#define NS_STEP_PARTS 4

/* As in the metrics timing.NAME_s. */
extern const char *const ns_step_part_names[NS_STEP_PARTS];

/* What the runs do not tell is NaN. */
typedef struct {
    ns_sample runs;
    int ranks;
    double batch, threads; /* threads a rank, as a mean */
    ns_spread speed;       /* timing.train_items_per_s */
    double speed_up;       /* speed / speed of the first point */
    double efficiency;     /* speed_up / (ranks / ranks of the first point) */
    double shares[NS_STEP_PARTS], bytes_a_step;
    bool oversubscribed;  /* in any of its runs */
    double timed_seconds; /* of its shortest run */
    ns_time_to_accuracy to_target;
    double
        target_speed_up; /* the first point's seconds over its own, if all runs of both got there */
} ns_scaling_point;

typedef struct {
    bool weak;                /* the batch grows with the ranks */
    char *label;              /* its cells and its batch */
    ns_scaling_point *points; /* two or more, by ranks */
    int count;
    double target; /* a validation accuracy; NaN unless its runs were timed to accuracy */
} ns_scaling_series;

typedef struct {
    ns_scaling_series *items; /* the strong ones first */
    int count;
} ns_scaling;

/* Borrows the cells' runs. With a target of NaN, each series takes one from its first point. */
ns_scaling ns_scaling_find(const ns_report_cells *cells, double target);
void ns_scaling_free(ns_scaling *scaling);

#endif
