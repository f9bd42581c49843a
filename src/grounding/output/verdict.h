/* The verdict in words and as JSON. The caller frees each text. */
#ifndef NS_GROUNDING_OUTPUT_VERDICT_H
#define NS_GROUNDING_OUTPUT_VERDICT_H

#include "grounding/pipeline.h"
#include "io/json.h"

/* A few sentences: the verdict, its cause, the evidence and the estimate. */
char *ns_verdict_text(const ns_vocabulary *vocabulary, const ns_verdict *verdict);

/* Such as "pinned by the logic". */
char *ns_value_finding_text(const ns_vocabulary *vocabulary, const ns_value_finding *finding);

/* The sentences, then a line for the values that share each finding. */
void ns_print_verdict(FILE *out, const ns_vocabulary *vocabulary, const ns_verdict *verdict);

/* The object "naming". */
void ns_verdict_json(ns_json *json, const ns_grounding_task *task, const ns_outcome *outcome);

#endif
