/* train.init: a finished run's weights start the classifier. */
#ifndef NS_GROUNDING_INIT_H
#define NS_GROUNDING_INIT_H

#include "grounding/task.h"

/* Collective. Gives an initialised classifier the weights of task->init. Where the concept labels
 * call for other names and the held-out labels allow them, its outputs are renamed. */
ns_status ns_init_classifier(const ns_grounding_task *task, ns_classifier *classifier,
                             const ns_context *context, ns_error *err);

#endif
