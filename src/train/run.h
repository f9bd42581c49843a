/* One job's hold on a run folder. Only rank 0 writes to it. */
#ifndef NS_TRAIN_RUN_H
#define NS_TRAIN_RUN_H

#include "core/text.h"
#include "train/checkpoint.h"
#include "train/folder.h"
#include "train/provenance.h"
#include "train/resume.h"
#include "train/settings.h"
#include "train/tensorboard.h"
#include "train/usage.h"

/* The columns of log.csv that a family names. */
typedef struct {
    const char *score; /* what validation measures: the column is validation_SCORE */
    const char *regulariser,
        *regulariser_label;  /* NS_METER_REGULARISER there and in the progress line; or NULL */
    const char *side_phases; /* of models other than the main one, separated by spaces; or NULL */
} ns_log_columns;

typedef enum { NS_RUN_NEW, NS_RUN_RESUME, NS_RUN_OVERWRITE } ns_run_mode;

typedef struct {
    const char *folder;
    ns_run_mode mode;
    const ns_config *config;
    const ns_data_digest *data;
    const ns_provenance *earlier; /* of train.init, or an empty one */
    ns_log_columns columns;
    int pause_epoch; /* after which the main model stops, if it has steps left; 0 for none */
} ns_run_request;

typedef struct {
    const ns_context *context;
    ns_run_request request; /* borrowed; no folder for a scratch run */
    ns_checkpoint *checkpoint;
    ns_resumption resumption;
    bool begun; /* this job has changed the folder */
    bool paused;
    ns_usage usage;
    FILE *log;                   /* on rank 0 */
    ns_tensorboard *tensorboard; /* on rank 0 */
    ns_text_builder held_lines;  /* for the log, until it has begun */
    int64_t log_bytes;
    uint64_t fingerprint;
} ns_run;

/* One line of log.csv; NaN leaves a field empty. */
typedef struct {
    const char *phase;
    int64_t epoch, step;
    double loss, regulariser, validation_accuracy, validation_loss, lr, temperature;
} ns_log_record;

/* Collective. `run` must not move afterwards. Close it on failure too. */
ns_status ns_run_open(ns_run *run, const ns_context *context, const ns_run_request *request,
                      ns_error *err);

/* Collective. Gives the folder to this job, if that is still to do. A run that replaces another, or
 * changes its limits, leaves the folder as it is until it has something to save. */
ns_status ns_run_begin(ns_run *run, ns_error *err);

/* Fails if limits that changed on resuming would not have made the steps that were taken. */
ns_status ns_run_check_limits(const ns_run *run, int64_t step, int64_t last_step, ns_error *err);

/* Collective. Writes the metrics, which mark a finished run, and removes the run that it replaces.
 */
ns_status ns_run_finish(ns_run *run, const char *metrics, ns_error *err);

/* Collective, after a checkpoint. Notes that the pause has been reached, and gives NS_STOPPED. */
ns_status ns_run_pause(ns_run *run, ns_error *err);

/* A run that writes nothing, for benchmarks and tests. */
void ns_run_open_scratch(ns_run *run, const ns_context *context);

/* Adds how this job ended to attempts.jsonl, if it has begun. */
void ns_run_note_attempt(const ns_run *run, double seconds, ns_status status, const ns_error *err);

void ns_run_close(ns_run *run);

/* Collective. */
ns_status ns_run_log(ns_run *run, const ns_log_record *record, ns_error *err);

/* Collective; rank 0's text counts. */
ns_status ns_run_write(ns_run *run, const char *file, const char *text, ns_error *err);

#endif
