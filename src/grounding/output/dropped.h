/* What a grounding task's splits have left out, and why. */
#ifndef NS_GROUNDING_OUTPUT_DROPPED_H
#define NS_GROUNDING_OUTPUT_DROPPED_H

#include <stdio.h>

#include "data/images/dataset.h"
#include "io/json.h"

/* A line for each count above 0. */
void ns_print_dropped(FILE *out, const ns_dataset *dataset);
void ns_log_dropped(const ns_dataset *dataset);

/* `repeated_symbols`, and the object `dropped` with every cause for each split that has or had
 * examples. */
void ns_dropped_json(ns_json *json, const ns_dataset *dataset);

#endif
