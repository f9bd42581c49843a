/* Sorts runs into cells: repetitions of one experiment. docs/reference/runs.md gives the rules. */
#ifndef NS_REPORT_GROUPING_H
#define NS_REPORT_GROUPING_H

#include "report/statistics.h"

typedef struct {
    ns_sample runs; /* by seed */
    int in_state[NS_RECORD_STATES];
    const ns_fields *config; /* of its first run */
    const char *name, *family;
    const char *device; /* "?" where no run tells */
    int ranks;          /* the commonest count; 0 where no run tells */
    bool split_by_ranks;
    uint64_t source; /* of its data, if only that tells it from another cell; or 0 */
    char *label;     /* the name, and what tells it from other cells of that name */
    char *setup;     /* equal for cells that differ only in name, ranks and train.batch */
} ns_report_cell;

typedef struct {
    ns_report_cell *items; /* by family, then label */
    int count;
} ns_report_cells;

/* Leaves out unreadable runs. The records must outlive the cells. */
ns_report_cells ns_report_cells_group(const ns_records *records);
void ns_report_cells_free(ns_report_cells *cells);

/* The config keys, other than the name, that can change results and differ among these cells. With
 * `or_missing`, a key that only some have differs too. The caller frees the items. */
ns_tally ns_differing_keys(const ns_report_cell *cells, int count, bool or_missing);

/* 0 where the run does not tell. */
int ns_record_ranks(const ns_record *run);

/* "?" where the config has none. */
const char *ns_record_seed(const ns_record *run);

#endif
