/* The sizes of a NeuroRule run that decide its memory. */
#ifndef NS_NEURORULE_RUN_SIZES_H
#define NS_NEURORULE_RUN_SIZES_H

#include "neurorule/task.h"
#include "train/footprint.h"

/* Of a task that is ready. */
ns_run_sizes ns_neurorule_run_sizes(const ns_neurorule_task *task);

#endif
