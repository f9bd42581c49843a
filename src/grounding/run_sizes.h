/* The sizes of a grounding run that decide its memory. */
#ifndef NS_GROUNDING_RUN_SIZES_H
#define NS_GROUNDING_RUN_SIZES_H

#include "grounding/task.h"
#include "train/footprint.h"

/* Of a task that has been prepared, or outlined. */
ns_run_sizes ns_grounding_run_sizes(const ns_grounding_task *task);

#endif
