/* NeuroRule's phases and loss, as a job for the training loop. */
#ifndef NS_NEURORULE_TRAINER_H
#define NS_NEURORULE_TRAINER_H

#include "neurorule/task.h"
#include "train/loop.h"

/* Collective. Starts the model, trains it, and leaves it hardened even if train.max_steps cuts the
 * run short. Free the model on failure too. */
ns_status ns_train_scene_model(ns_scene_model *model, const ns_neurorule_task *task, ns_run *run,
                               ns_job_result *result, ns_error *err);

#endif
