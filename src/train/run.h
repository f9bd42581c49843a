/* The run folder. Only rank 0 writes to it. */
#ifndef NS_TRAIN_RUN_H
#define NS_TRAIN_RUN_H

#include "core/config.h"
#include "train/checkpoint.h"

#define NS_RUN_CONFIG "config.cfg"
#define NS_RUN_LOG "log.csv"
#define NS_RUN_MODEL "model.safetensors"
#define NS_RUN_CHECKPOINT "checkpoint.safetensors"
#define NS_RUN_METRICS "metrics.json"

/* seed, device, threads and comm. */
extern const ns_key ns_run_keys[];

typedef enum { NS_RUN_NEW, NS_RUN_RESUME, NS_RUN_OVERWRITE } ns_run_mode;

typedef struct {
    const ns_context *context;
    char *folder;
    ns_checkpoint *checkpoint;
    bool finished; /* it was resumed, and nothing is left to do */
    FILE *log;
    int64_t log_bytes;
} ns_run;

/* One line of log.csv; NaN leaves a field empty. */
typedef struct {
    const char *phase;
    int64_t epoch, step;
    double loss, pair_term, validation_accuracy, validation_loss, rate, temperature;
} ns_log_record;

/* Collective. `run` must not move afterwards. Close it on failure too. */
ns_status ns_run_open(ns_run *run, const ns_context *context, const ns_config *config,
                      const char *folder, ns_run_mode mode, ns_error *err);

/* A run that writes nothing, for benchmarks and tests. */
void ns_run_open_scratch(ns_run *run, const ns_context *context);

void ns_run_close(ns_run *run);

/* Both are collective. The metrics are written last: they mark a finished run. */
ns_status ns_run_log(ns_run *run, const ns_log_record *record, ns_error *err);
ns_status ns_run_finish(ns_run *run, const char *metrics, ns_error *err);

/* The caller frees it. */
char *ns_run_path(const char *folder, const char *file);

#endif
