/* A model family, as the commands that serve all families see it. The key `family` picks one. */
#ifndef NS_TRAIN_FAMILY_H
#define NS_TRAIN_FAMILY_H

#include "train/footprint.h"
#include "train/purpose.h"
#include "train/run.h"

/* `task` is a zeroed block of task_size bytes, which also keeps the results. */
typedef struct {
    ns_config *(*new_config)(void);
    void (*finalize_config)(
        ns_config *); /* optional: sets the defaults that depend on other keys */
    /* Optional: sets the keys that a finished run's folder decides. */
    ns_status (*restore)(ns_config *, const char *folder, ns_error *);
    /* Why nothing will read the key, or NULL. The task is NULL until it is loaded. */
    const char *(*unread)(const void *task, const ns_config *, ns_config_purpose, const char *key);
    size_t task_size;
    ns_log_columns columns;

    /* Collective. Reads and checks all that a run will need. The config outlives the task. */
    ns_status (*load)(void *task, const ns_config *, ns_config_purpose, ns_comm *host, ns_error *);
    /* In its place, to train, with NS_DATA_OUTLINE. Only unread, ready and sizes may follow. */
    ns_status (*outline)(void *task, const ns_config *, ns_comm *host, ns_error *);
    /* Collective. Checks what training alone needs, such as pretrained weights. */
    ns_status (*ready)(void *task, ns_comm *host, ns_error *);
    /* Optional. On rank 0, for `check`: what training must not read, or is too slow to verify
     * before every run. */
    ns_status (*inspect)(void *task, ns_error *);
    void (*release)(void *task);
    ns_data_digest (*digest)(const void *task);
    ns_run_sizes (*sizes)(const void *task); /* once it is ready */
    /* On rank 0, for `check`. The memory is NULL if the task is faulty. */
    void (*describe)(const void *task, const ns_footprint *memory, bool as_json, FILE *out);

    /* Collective. Each leaves scores in the task; training also writes the model. */
    ns_status (*train)(void *task, ns_run *, ns_error *);
    ns_status (*evaluate)(void *task, const ns_context *, const char *folder, ns_error *);
    /* The caller frees the JSON. */
    char *(*metrics)(const void *task, const ns_context *, double total_seconds);
    void (*summarise)(const void *task, FILE *out);
} ns_family;

#endif
