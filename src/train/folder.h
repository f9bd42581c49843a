/* What a run folder holds, and who may write it. Nothing here is collective. */
#ifndef NS_TRAIN_FOLDER_H
#define NS_TRAIN_FOLDER_H

#include "core/config.h"
#include "core/file.h"

#define NS_RUN_CONFIG "config.cfg"
#define NS_RUN_LOG "log.csv"
#define NS_RUN_MODEL "model.safetensors"
#define NS_RUN_CHECKPOINT "checkpoint.safetensors"
#define NS_RUN_PREVIOUS "checkpoint.previous.safetensors"
#define NS_RUN_METRICS "metrics.json"
#define NS_RUN_ATTEMPTS "attempts.jsonl"
#define NS_RUN_FAILURE "failure.txt"
#define NS_RUN_PAUSE_NOTE "paused.txt"
#define NS_RUN_DROP_NOTE "dropped.txt"
#define NS_RUN_CLUSTERS "clusters.csv"
#define NS_RUN_QUESTIONS "to-label.png"
#define NS_RUN_GALLERY "gallery.png"
#define NS_RUN_GALLERY_INDEX "gallery.json"
#define NS_RUN_TRACE "trace.csv"
#define NS_RUN_MISLABELLED "mislabelled.csv"
#define NS_RUN_SYMBOLS "symbols.png"
#define NS_RUN_INPUT "input.json"
#define NS_RUN_VOCABULARY "vocabulary.json"
#define NS_RUN_PROVENANCE "provenance.safetensors"
#define NS_RUN_REPLACED \
    "replaced-run" /* a folder: the run before, until its successor is finished */

#define NS_LOG_HEADER "phase,epoch,step,loss,"
#define NS_PAUSED_MARK "paused after epoch "
#define NS_DROPPED_MARK "after epoch "

/* The caller frees it. */
char *ns_run_path(const char *folder, const char *file);

bool ns_folder_has(const char *folder, const char *file);

/* Whether it has any of a run's files. */
bool ns_folder_is_used(const char *folder);
bool ns_folder_has_checkpoint(const char *folder);

/* Whether it has a checkpoint or results, which a new run would lose. */
bool ns_folder_holds_work(const char *folder);

/* Fails if a file with the name of one of a run's is someone else's. */
ns_status ns_folder_check_ownership(const char *folder, ns_error *err);

ns_status ns_folder_open_output(const char *folder, const char *file, ns_output *output,
                                ns_error *err);
ns_status ns_folder_write(const char *folder, const char *file, const char *text, ns_error *err);
ns_status ns_folder_write_png(const char *folder, const char *file, const uint8_t *png, size_t size,
                              ns_error *err);
ns_status ns_folder_write_config(const char *folder, const ns_config *config, ns_error *err);

/* A file that is not there is no error. */
ns_status ns_folder_remove(const char *folder, const char *file, ns_error *err);

#define NS_ANOTHER_JOB "another job is writing this run"

/* Makes the folder and opens its log for appending. It is this job's until *log is closed. */
ns_status ns_folder_lock(const char *folder, FILE **log, ns_error *err);
bool ns_folder_is_locked(const char *folder);

/* The next three need the lock. This one moves the results to NS_RUN_REPLACED, and if `whole` the
 * checkpoints too, which leaves only the log and its events. */
ns_status ns_folder_set_aside(const char *folder, bool whole, ns_error *err);
void ns_folder_drop_replaced(const char *folder);

/* Removes the half-written files of killed jobs. */
void ns_folder_clean_up(const char *folder);

/* Adds to the message where the run before is, if one has been set aside. */
void ns_mention_replaced(const char *folder, ns_error *err);

/* Leaves the message for reports and sweeps, unless the run there is finished or running. */
void ns_folder_note_failure(const char *folder, const ns_config *config, const ns_error *failure);

/* The same for a job that cannot unwind, and may hold the lock itself. */
void ns_folder_note_fatal(const char *folder, const ns_config *config, const ns_error *failure);

#endif
