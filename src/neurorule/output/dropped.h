/* All that a NeuroRule run left out of its data, by split and cause. */
#ifndef NS_NEURORULE_OUTPUT_DROPPED_H
#define NS_NEURORULE_OUTPUT_DROPPED_H

#include "neurorule/task.h"

/* Also what was repaired. Prints nothing where the data was taken as it is. */
void ns_print_dropped_scenes(FILE *out, const ns_neurorule_task *task);

/* Adds "dropped" to the open object, with zero counts too. */
void ns_dropped_scenes_to_json(ns_json *json, const ns_neurorule_task *task);

#endif
