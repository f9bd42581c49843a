/* One optimiser step: this rank's shard of the global batch, its micro-batches, the all-reduce and
 * the update. Private to the training loop. */
#ifndef NS_TRAIN_STEP_H
#define NS_TRAIN_STEP_H

#include "train/job.h"

typedef struct {
    const ns_job *job;
    const ns_context *context;
    int rows, micro_steps;
    int32_t *order; /* the examples of `shuffled_epoch` */
    int64_t shuffled_epoch;
    int32_t *shard, *device_shard;       /* [micro_steps][rows] */
    struct ns_rank_load *loads;          /* [ranks] */
    ns_step_state *state, *device_state; /* each followed by its shard: one upload takes both */
    size_t upload_bytes;
    ns_optimizer optimizer;
    ns_tape tape;
    ns_arena memory;
    ns_traffic reduced, exchanged;
} ns_stepper;

ns_stepper ns_stepper_new(const ns_job *job, const ns_context *context);
void ns_stepper_free(ns_stepper *stepper);

/* Collective. Calls the job's `load_data`. */
ns_status ns_stepper_load_data(ns_stepper *stepper, int64_t step, ns_error *err);

/* Collective. Queues the step without waiting for the device, and returns how it was planned. */
ns_step_plan ns_stepper_run(ns_stepper *stepper, const ns_phase *phase, int64_t step);

#endif
