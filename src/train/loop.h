/* The one training loop. A job brings parameters and phases; the loop owns shuffling, sharding,
 * accumulation, reduction, schedules, early stopping, checkpoints and progress.
 *
 * Steps are numbered through the whole job, and step s always sees the same global batch. */
#ifndef NS_TRAIN_LOOP_H
#define NS_TRAIN_LOOP_H

#include "nn/optimizer.h"
#include "train/run.h"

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
    int epochs;
    int batch;        /* global */
    int micro_batch;  /* examples a rank at once; 0 for its whole shard */
    int patience;     /* epochs without a better validation that end a phase; 0 for no limit */
    bool keep_best;   /* otherwise the last weights */
    bool keep_recent; /* later weights replace the best unless they are worse beyond its error */
    double lr_decay;  /* a factor each epoch */
    bool cosine;      /* the learning rate falls to 0 along half a cosine */
    int64_t warm_up_steps; /* it rises from 0 over so many */
    int64_t max_steps;     /* cuts the job short and leaves its schedules alone; 0 for no limit */
    int64_t checkpoint_steps; /* 0: only at the end */
    double max_seconds;       /* since the program started; 0 for no limit */
    bool is_main;             /* the limits are the run's own, and the weights its result */
} ns_loop_settings;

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
    ns_status (*supply)(void *self, const int32_t *shard, const int32_t *next, int rows,
                        ns_error *);
    void (*enter)(void *self, int phase, bool resumed); /* before its first step, and on resuming */
    void (*share_state)(void *self); /* makes state kept for each example alike on all ranks */
} ns_job;

typedef struct {
    int64_t step;      /* where it stopped */
    int64_t kept_step; /* after which the weights left in the parameters were reached */
    double last_loss;  /* NaN if this call trained nothing */
    double seconds;    /* in the steps of this call */
    int64_t images;    /* in those steps, on all ranks */
    ns_usage usage;
} ns_job_result;

/* For metrics.json: fields of an open `timing` object; and the objects `traffic` and `train`. */
void ns_json_pace(ns_json *json, const ns_job_result *result);
void ns_json_training(ns_json *json, const ns_job_result *result);

/* A family adds train.epochs and train.schedule, with its own defaults. */
extern const ns_key ns_train_keys[];
#define NS_SCHEDULE_NAMES "constant, cosine"
ns_loop_settings ns_loop_settings_from(const ns_config *config);
ns_optimizer_settings ns_optimizer_settings_from(const ns_config *config);

int64_t ns_job_steps_per_epoch(const ns_job *job);
int64_t ns_job_steps(const ns_job *job);

/* Collective. Resumes from the run's checkpoint if that holds this job. On a request to
 * stop it saves after the current step, and returns NS_STOPPED. */
ns_status ns_train(const ns_job *job, ns_run *run, ns_job_result *result, ns_error *err);

#endif
