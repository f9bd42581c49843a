/* Where a run's time and bytes went, and what it ran on, as JSON (docs/reference/runs.md). */
#ifndef NS_TRAIN_USAGE_H
#define NS_TRAIN_USAGE_H

#include "comm/comm.h"
#include "io/json.h"

/* As this rank saw them. */
typedef struct {
    int64_t steps;
    double seconds[NS_TIMERS];
    double validation_seconds, checkpoint_seconds;
    ns_traffic reduced, exchanged; /* gradients, and what losses gather from other ranks */
} ns_usage;

void ns_usage_add(ns_usage *sum, const ns_usage *part);

/* A new object that starts with the format version, the ranks and the device. */
ns_json *ns_json_for(const ns_context *context);

/* Fields for an open `timing` object. */
void ns_json_times(ns_json *json, const ns_usage *usage);

/* The objects `traffic` and `environment`. */
void ns_json_traffic(ns_json *json, const ns_usage *usage);
void ns_json_environment(ns_json *json, const ns_context *context);

/* One line of attempts.jsonl; the caller frees it. */
char *ns_attempt_json(const ns_context *context, const ns_usage *usage, const char *new_limits,
                      double seconds, ns_status status, const ns_error *err);

#endif
