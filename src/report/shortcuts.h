/* The results of nesy audit, as text and as JSON. */
#ifndef NS_REPORT_SHORTCUTS_H
#define NS_REPORT_SHORTCUTS_H

#include "grounding/identifiability.h"
#include "grounding/pipeline.h"

void ns_print_task_audit(FILE *out, const ns_identifiability *audit, bool as_json);

/* ties[2] are of all maps, and of the injective ones. */
void ns_print_run_audit(FILE *out, const ns_task *task, const ns_outcome *outcome,
                        const ns_ties *ties, bool as_json);

#endif
