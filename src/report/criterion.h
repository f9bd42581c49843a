/* What makes a run a success: conditions on its metrics, such as "test.acc_z>=0.9". */
#ifndef NS_REPORT_CRITERION_H
#define NS_REPORT_CRITERION_H

#include <stdbool.h>

#include "report/records.h"

typedef struct {
    char *metric, *value;
    const char *relation; /* >=, <=, >, <, = or != */
    double number;        /* NaN if the value is a word */
} ns_condition;

typedef struct {
    ns_condition *conditions; /* all must hold; with none, finishing is enough */
    int count;
    bool where_measured; /* a condition also holds for a run that lacks its metric */
    /* NULL, or an accuracy in which a run that lacks all those metrics must beat a constant answer
     */
    const char *otherwise;
} ns_criterion;

/* Conditions joined by commas, or "finished". Free *criterion on failure too. */
ns_status ns_criterion_parse(ns_criterion *criterion, const char *text, ns_error *err);
void ns_criterion_free(ns_criterion *criterion);

/* An accuracy that a constant answer would reach too is not enough. */
bool ns_criterion_met(const ns_criterion *criterion, const ns_record *run);

/* In words. The caller frees the text. */
char *ns_criterion_text(const ns_criterion *criterion);

#endif
