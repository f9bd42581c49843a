/* The keys of a run and of its training loop. */
#ifndef NS_TRAIN_SETTINGS_H
#define NS_TRAIN_SETTINGS_H

#include "core/config.h"
#include "nn/optimizer.h"

/* name, family, seed, device, gpu, threads and comm. */
extern const ns_key ns_run_keys[];

/* A family adds train.epochs and train.schedule, with its own defaults. */
extern const ns_key ns_train_keys[];

typedef enum { NS_GROUNDING, NS_NEURORULE, NS_FAMILIES } ns_family_id;
#define NS_FAMILY_NAMES "grounding, neurorule"

typedef enum { NS_DEVICE_AUTO, NS_DEVICE_CPU, NS_DEVICE_CUDA } ns_device;
#define NS_DEVICE_NAMES "auto, cpu, cuda"

typedef struct {
    ns_family_id family;
    ns_device device;
    ns_gpu_mode gpu;
    int threads;      /* 0: this rank's share of the cores */
    double timeout;   /* as in ns_comm */
    bool always_nccl; /* on one rank too */
} ns_run_settings;

/* Which weights are the result. */
typedef enum {
    NS_KEEP_LAST,
    NS_KEEP_BEST,
    NS_KEEP_RECENT /* later ones replace the best unless they are worse beyond its error */
} ns_keep;
#define NS_KEEP_NAMES "last, best, recent"

typedef enum { NS_SCHEDULE_CONSTANT, NS_SCHEDULE_COSINE } ns_schedule;
#define NS_SCHEDULE_NAMES "constant, cosine"

/* For scaling studies (timing.h). Only the main job heeds them. */
typedef struct {
    int64_t untimed_steps; /* the first of each process, which warm up caches, plans and networks */
    /* Unless both are 0, the job ends once so many steps are timed, and have lasted so long. */
    int64_t steps;
    double seconds;
    bool to_accuracy;
} ns_timing_settings;

typedef struct {
    int epochs;
    int batch;           /* global */
    int reference_batch; /* for which the rate and the warm-up are given (schedule.h); or 0 */
    int micro_batch;     /* examples a rank at once; 0 for its whole shard */
    int patience;        /* epochs without a better validation that end a phase; 0 for no limit */
    ns_keep keep;
    double lr_decay; /* a factor each epoch */
    ns_schedule schedule;
    int64_t warm_up_steps; /* it rises from 0 over so many */
    int64_t max_steps;     /* cuts the job short and leaves its schedules alone; 0 for no limit */
    int64_t checkpoint_steps; /* 0: only at the end */
    double max_seconds;       /* since the program started; 0 for no limit */
    ns_timing_settings timing;
    bool is_main; /* the limits are the run's own, and the weights its result */
} ns_loop_settings;

/* Bad input unless train.batch gives each of so many ranks an example. */
ns_status ns_check_batch_feeds(const ns_config *config, int ranks, ns_error *err);

ns_run_settings ns_run_settings_from(const ns_config *config);
ns_loop_settings ns_loop_settings_from(const ns_config *config);
ns_optimizer_settings ns_optimizer_settings_from(const ns_config *config);

#endif
