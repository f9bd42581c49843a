/* Initialises a model: rule templates with random, mined or written bodies, and the priors. */
#ifndef NS_NEURORULE_INIT_H
#define NS_NEURORULE_INIT_H

#include "neurorule/task.h"

/* Declares and builds the model. It depends on the task and the key alone. */
void ns_model_init(ns_scene_model *model, const ns_neurorule_task *task, ns_backend *backend,
                   uint64_t key);

#endif
