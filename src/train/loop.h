/* The one training loop. It owns shuffling, sharding, gradient accumulation, the all-reduce,
 * schedules, early stopping, checkpoints and progress. */
#ifndef NS_TRAIN_LOOP_H
#define NS_TRAIN_LOOP_H

#include "train/job.h"
#include "train/run.h"
#include "train/timing.h"

typedef struct {
    int64_t step;          /* where it stopped */
    int64_t kept_step;     /* after which the weights left in the parameters were reached */
    double last_loss;      /* NaN if this call trained nothing */
    int64_t untimed_steps; /* of this call, which the next three leave out */
    double seconds;        /* in its steps */
    int64_t images;        /* in those steps, on all ranks */
    ns_usage usage;
    ns_progress progress; /* with train.time_to_accuracy */
} ns_job_result;

/* For metrics.json: fields of an open `timing` object; and the objects `traffic` and `train`. */
void ns_json_pace(ns_json *json, const ns_job_result *result);
void ns_json_training(ns_json *json, const ns_job_result *result);

/* Collective. Resumes from the run's checkpoint if that holds this job. On a request to
 * stop it saves after the current step, and returns NS_STOPPED. */
ns_status ns_train(const ns_job *job, ns_run *run, ns_job_result *result, ns_error *err);

#endif
