/* A config with its task and machine, as the commands need them. */
#ifndef NS_CLI_WORKSPACE_H
#define NS_CLI_WORKSPACE_H

#include "cli/command.h"
#include "grounding/pipeline.h"

typedef struct {
    ns_config *config;
    ns_task task;
    ns_context context;
    ns_outcome outcome;
} ns_workspace;

/* Collective. Loads config and task; the context stays closed. Free it on failure too. */
ns_status ns_workspace_load(ns_workspace *workspace, const char *config_path,
                            const ns_invocation *call, ns_error *err);
void ns_workspace_free(ns_workspace *workspace);

/* On rank 0: the metrics if --json was given, otherwise the summary. */
void ns_workspace_print(const ns_workspace *workspace, const ns_invocation *call,
                        const char *metrics);

#endif
