/* A config with its family, task and machine, as the commands need them. */
#ifndef NS_CLI_WORKSPACE_H
#define NS_CLI_WORKSPACE_H

#include "cli/command.h"
#include "grounding/family.h"
#include "neurorule/family.h"
#include "train/sweep.h"

typedef struct {
    const ns_invocation *call;
    double started;
    const ns_family *family;
    ns_config *config;
    ns_config *own; /* of the run that it opens or resumes, as that has it; or NULL */
    ns_config_purpose purpose;
    bool in_sweep;
    bool begun; /* training has changed the folder */
    void *task;
    ns_data_digest digest; /* of the loaded task */
    ns_context context;
    char *metrics; /* JSON, once the task has been scored */
} ns_workspace;

/* Not collective. Reads the config, then the cell of a sweep if there is one, then every --set.
 * Free the workspace on failure too. */
ns_status ns_workspace_configure(ns_workspace *workspace, const ns_invocation *call,
                                 const char *config_path, const ns_sweep *sweep, int cell,
                                 ns_error *err);
void ns_workspace_free(ns_workspace *workspace);

/* The rest is collective. */

/* Configures from a config file, or from a run folder that has a model. */
ns_status ns_workspace_of_config(ns_workspace *workspace, const ns_invocation *call,
                                 const char *path, ns_config_purpose purpose, ns_error *err);
ns_status ns_workspace_of_run(ns_workspace *workspace, const ns_invocation *call,
                              const char *folder, ns_config_purpose purpose, ns_error *err);

/* Loads the task, and to train checks all that training needs; the context stays closed. */
ns_status ns_workspace_load(ns_workspace *workspace, ns_error *err);

/* Loads, trains and scores. A finished run is left alone, and gives no metrics. In a
 * sweep, failure.txt also tells of failures before training began. */
ns_status ns_workspace_train(ns_workspace *workspace, const char *folder, ns_run_mode mode,
                             ns_error *err);

/* On rank 0: the metrics if --json was given, otherwise the summary. */
void ns_workspace_print(const ns_workspace *workspace);

#endif
