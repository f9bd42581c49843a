/* NeuroRule's phases, as a job for the training loop. The first three are the paper's protocol
 * (supplement, Sec. 1.1); the last two are our own.
 *
 *   perceive   warm-up: perception and any vision learn, without rules
 *   joint      everything learns, and τ falls
 *   refine     perception is frozen; the rules learn under Ω
 *   hardened   each β is one-hot and τ = 0; α, c and the fusion are fitted anew
 *   induced    rules without effect go, rules with rivals come, and all are fitted again */
#ifndef NS_NEURORULE_TRAINER_H
#define NS_NEURORULE_TRAINER_H

#include "neurorule/task.h"
#include "train/loop.h"

/* Collective. Initialises the model, trains it, and leaves it hardened even if train.max_steps cuts
 * the run short. Free the model on failure too. */
ns_status ns_train_scene_model(ns_scene_model *model, const ns_neurorule_task *task, ns_run *run,
                               ns_job_result *result, ns_error *err);

#endif
