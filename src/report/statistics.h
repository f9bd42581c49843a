/* Summaries of one metric over runs. */
#ifndef NS_REPORT_STATISTICS_H
#define NS_REPORT_STATISTICS_H

#include <stdbool.h>

#include "report/records.h"

/* Borrowed runs. */
typedef struct {
    const ns_record **items;
    int count;
} ns_sample;

void ns_sample_add(ns_sample *sample, const ns_record *run);

typedef struct {
    int count;
    double mean;      /* NaN without values */
    double deviation; /* sqrt(sum (x - mean)² / (count - 1)); NaN with fewer than two */
} ns_spread;

/* Both leave out what is missing or not finite. */
ns_spread ns_spread_of(const double *values, int count);
ns_spread ns_metric_spread(ns_sample runs, const char *metric);

/* Distinct borrowed texts in natural order, each with how often it was added. Start from {0}. */
typedef struct {
    struct ns_tally_entry {
        const char *text;
        int times;
    } * items;
    int count;
} ns_tally;

/* Ignores NULL. */
void ns_tally_add(ns_tally *tally, const char *text);

/* The text's place, or -1. */
int ns_tally_find(const ns_tally *tally, const char *text);

/* The caller frees the items. */
ns_tally ns_metric_tally(ns_sample runs, const char *metric);

/* "a, b", or with times "3 a, 1 b". The caller frees the text. */
char *ns_tally_text(const ns_tally *tally, bool with_times);

#endif
