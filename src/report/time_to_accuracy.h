/* When runs first reached a validation accuracy, from their timing.bests. */
#ifndef NS_REPORT_TIME_TO_ACCURACY_H
#define NS_REPORT_TIME_TO_ACCURACY_H

#include "report/statistics.h"

/* Over the runs that reached the target: seconds.count of them. */
typedef struct {
    ns_spread epochs, seconds;
} ns_time_to_accuracy;

/* Whether its config asks for the record. */
bool ns_is_timed_to_accuracy(const ns_record *run);

ns_time_to_accuracy ns_time_to_reach(ns_sample runs, double target);

/* A little below what all of these runs reached; NaN if none has a record. */
double ns_default_target(ns_sample runs);

#endif
