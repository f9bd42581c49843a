/* What a model brings to the training loop: its parameters, its phases and their losses.
 *
 * Steps are numbered through the whole job, and step s always sees the same global batch. */
#ifndef NS_TRAIN_JOB_H
#define NS_TRAIN_JOB_H

#include "comm/comm.h"
#include "core/memory.h"
#include "train/settings.h"

/* What the host knows of a step before it runs. */
typedef struct {
    int64_t step, epoch;
    int global_count, local_count;  /* examples */
    const int32_t *global_examples; /* host, [global_count]; until the next step */
    const int32_t *shard;           /* host, [shard_rows]: this rank's examples, among NS_PADDING */
    int shard_rows;
    int64_t images; /* in the global batch */
    bool learn;     /* false: losses run, and the weights stay */
    bool prepass;   /* true: the loss needs to have seen the rank's whole shard */
    ns_step_state state;
} ns_step_plan;

/* One micro-batch. All ranks run the same number of them with the same number of rows. */
typedef struct {
    const int32_t *examples; /* device, [rows]; global numbers, or NS_PADDING */
    const int32_t *host_examples;
    int rows;
    int micro_step, micro_steps;
    const ns_step_plan *plan;
    ns_traffic *exchanged; /* counts what a loss gathers from other ranks; may be NULL */
} ns_batch;

/* Where the learning rate's schedules lie for a phase. Left at 0, they run through the whole job.
 */
typedef struct {
    int64_t cosine_begin, cosine_end;
    int64_t warm_up_begin;
    int64_t least_warm_up; /* steps, whatever train.warm_up_steps says */
    bool skips_warm_up;
} ns_schedule_span;

typedef struct {
    const char *name;
    int64_t end_step; /* it runs from the end of the phase before; it may be empty */
    ns_optimizer_settings optimizer;
    ns_schedule_span span;
    bool restarts;      /* begins from the best weights so far, with a fresh optimiser */
    bool no_early_stop; /* never ends early */
    bool selects_alone; /* its validations compete only with each other, and one comes at its end */
    /* Optional: adjusts the loop's plan. */
    void (*plan)(void *self, ns_step_plan *plan);
    /* Where the plan asks and there are several micro-batches, sees each before the first loss. */
    void (*prepass)(void *self, ns_tape *tape, const ns_batch *batch);
    void (*loss)(void *self, ns_tape *tape, const ns_batch *batch);
} ns_phase;

typedef struct {
    double accuracy, loss; /* higher accuracy wins, then lower loss; a NaN accuracy never counts */
    double error;          /* the accuracy's standard error, or 0 */
} ns_validation;

typedef struct {
    const char *name; /* owns its checkpoint sections */
    ns_loop_settings settings;
    int64_t examples;
    int images_per_example;
    const float *costs; /* [examples], by which ranks get equal work; NULL if all cost the same */
    uint64_t key;
    ns_params *params;
    const ns_phase *phases; /* the last ends at ns_job_steps */
    void *self;
    /* Every epoch begins with so many steps that are dealt no example, and run lead_loss once. */
    int lead_steps;
    void (*lead_loss)(void *self, ns_tape *tape, const ns_batch *batch);
    /* Optional: replaces the order of ns_validation. `kept` is NULL for the first. */
    bool (*prefers)(void *self, ns_validation now, const ns_validation *kept);
    /* Optional and collective. */
    ns_validation (*validate)(void *self);
    /* Before each step, with this rank's shards of it and the next. A failure or a stop ends the
     * job with a checkpoint. */
    ns_status (*load_data)(void *self, const int32_t *shard, const int32_t *next, int rows,
                           ns_error *);
    void (*enter)(void *self, int phase, bool resumed); /* before its first step, and on resuming */
    void (*share_state)(void *self); /* makes state kept for each example alike on all ranks */
} ns_job;

static inline int64_t ns_job_steps_per_epoch(const ns_job *job)
{
    return job->lead_steps + ns_ceil_div(job->examples, job->settings.batch);
}

static inline int64_t ns_job_steps(const ns_job *job)
{
    return job->settings.epochs * ns_job_steps_per_epoch(job);
}

#endif
