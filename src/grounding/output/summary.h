/* A grounding task and its outcome as text for people. */
#ifndef NS_GROUNDING_OUTPUT_SUMMARY_H
#define NS_GROUNDING_OUTPUT_SUMMARY_H

#include "grounding/pipeline.h"

void ns_print_task(FILE *out, const ns_grounding_task *task);

/* Scores, the test split's confusion matrix, and the verdict. */
void ns_print_outcome(FILE *out, const ns_grounding_task *task, const ns_outcome *outcome);

#endif
