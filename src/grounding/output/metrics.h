/* A grounding task and its outcome as JSON (docs/reference/runs.md). The caller frees the text. */
#ifndef NS_GROUNDING_OUTPUT_METRICS_H
#define NS_GROUNDING_OUTPUT_METRICS_H

#include "grounding/pipeline.h"
#include "io/json.h"
#include "train/footprint.h"

char *ns_grounding_task_json(const ns_grounding_task *task, ns_footprint memory);
char *ns_metrics_json(const ns_context *context, const ns_grounding_task *task,
                      const ns_outcome *outcome, double total_seconds);

#endif
