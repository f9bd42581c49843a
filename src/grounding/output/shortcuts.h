/* The results of nesy audit, as text and as JSON. */
#ifndef NS_GROUNDING_OUTPUT_SHORTCUTS_H
#define NS_GROUNDING_OUTPUT_SHORTCUTS_H

#include "grounding/eval/identifiability.h"
#include "grounding/pipeline.h"

void ns_print_task_audit(FILE *out, const ns_identifiability *audit, bool as_json);

/* Counts the verdict's rivals within the budget. */
void ns_print_run_audit(FILE *out, const ns_grounding_task *task, const ns_outcome *outcome,
                        int64_t budget, bool as_json);

#endif
