/* Whether a config and its data may continue the run in a folder. Nothing here is collective, or
 * changes the folder. */
#ifndef NS_TRAIN_RESUME_H
#define NS_TRAIN_RESUME_H

#include "core/config.h"
#include "data/digest.h"

typedef struct {
    bool has_results; /* the run there has been finished */
    bool finished;    /* and this config would have nothing to do */
    bool moved;       /* paths differ from the run's */
    bool new_limits;  /* train.epochs, train.max_steps or train.patience does */
    bool needs_steps; /* unless it trains on, the run would not be what these limits make */
    ns_error limits;  /* how they differ */
} ns_resumption;

/* Whether it names files that a run reads. Their digest counts, and not the path. */
bool ns_key_is_input(const ns_key *key);

/* Fails if the config, as read from the folder, has other settings than those that made the run. */
ns_status ns_check_unedited(const char *folder, const ns_config *config, ns_error *err);

ns_status ns_resume_check_settings(ns_resumption *resumption, const char *folder,
                                   const ns_config *config, ns_error *err);

/* After the settings. Held-out data from other paths leaves a finished run to be scored again. */
ns_status ns_resume_check_data(ns_resumption *resumption, const char *folder,
                               const ns_data_digest *data, ns_error *err);

typedef enum {
    NS_RUN_NOT_STARTED,
    NS_RUN_RUNNING,
    NS_RUN_BROKEN_OFF,
    NS_RUN_FAILED,
    NS_RUN_FINISHED,
    /* Only a sweep with successive halving tells these from a run that is broken off. */
    NS_RUN_PAUSED,
    NS_RUN_DROPPED,
    NS_RUN_STATES
} ns_run_state;

extern const char *const ns_run_state_names[NS_RUN_STATES];

/* How far a run of these settings has got there. `why` explains a failure. */
ns_run_state ns_resume_inspect(ns_resumption *resumption, const char *folder,
                               const ns_config *config, ns_error *why);

#endif
