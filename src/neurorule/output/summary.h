/* What `check`, `train` and `eval` say of a NeuroRule task, as text and as JSON. */
#ifndef NS_NEURORULE_OUTPUT_SUMMARY_H
#define NS_NEURORULE_OUTPUT_SUMMARY_H

#include "neurorule/eval/scoring.h"
#include "neurorule/task.h"
#include "train/footprint.h"
#include "train/loop.h"

/* Without `loaded`, the data's diagnostics alone. The caller frees the JSON. */
void ns_print_neurorule_task(FILE *out, const ns_neurorule_task *task, bool loaded);
char *ns_neurorule_task_json(const ns_neurorule_task *task, const ns_footprint *memory);

typedef struct {
    const ns_scene_model *model;
    const ns_job_result *training; /* NULL if it was only scored */
    ns_scene_scores scores;
} ns_scene_outcome;

void ns_print_scene_outcome(FILE *out, const ns_neurorule_task *task,
                            const ns_scene_outcome *outcome);

/* metrics.json (docs/models/neurorule.md). The caller frees it. */
char *ns_scene_metrics_json(const ns_context *context, const ns_neurorule_task *task,
                            const ns_scene_outcome *outcome, double total_seconds);

#endif
