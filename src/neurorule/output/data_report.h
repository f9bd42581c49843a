/* What `nesy check` says about scene data. */
#ifndef NS_NEURORULE_OUTPUT_DATA_REPORT_H
#define NS_NEURORULE_OUTPUT_DATA_REPORT_H

#include "data/scenes/scenes.h"

/* Counts by split, the vocabulary and the diagnostics. After a failed load they give the
 * diagnostics alone, on the rank that read the files: ns_scenes_faults says whether there are
 * faults to list. The JSON members go into the object that is open. */
void ns_print_scenes(FILE *out, const ns_scenes *scenes);
void ns_scenes_to_json(ns_json *json, const ns_scenes *scenes);
int64_t ns_scenes_faults(const ns_scenes *scenes);

#endif
