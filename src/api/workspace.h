/* A config in use: its final keys, its task and its machine. */
#ifndef NS_API_WORKSPACE_H
#define NS_API_WORKSPACE_H

#include "api/config.h"

typedef struct {
    ns_comm *world;
    double started;
    ns_family_id family_id;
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

/* Not collective. Finalises the keys, and checks nothing else. Free it on failure too. */
ns_status ns_workspace_new(ns_workspace *workspace, const nesy_config *config, ns_comm *world,
                           ns_error *err);
void ns_workspace_free(ns_workspace *workspace);

/* Not collective. Why nothing will read the key, or NULL. It knows more once the task is loaded. */
const char *ns_why_unread(const ns_workspace *workspace, const char *key);

/* A --set that nothing will read must not look as if it were obeyed. */
#define ns_fail_unread(key, why, err) \
    ns_fail(err, NS_BAD_INPUT, "--set %s: would have no effect: %s", key, why)

/* The rest is collective. */

/* As ns_workspace_new, and the ranks must agree on the keys, and each assigned one must have an
 * effect. To train, `resumed` is NULL or the folder of a run whose values pass too. */
ns_status ns_workspace_open(ns_workspace *workspace, const nesy_config *config, ns_comm *world,
                            ns_config_purpose purpose, const char *resumed, ns_error *err);

/* Loads the task, and to train checks all that training needs; the context stays closed. */
ns_status ns_workspace_load(ns_workspace *workspace, ns_error *err);

/* In its place, on one rank: to train, with NS_DATA_OUTLINE. */
ns_status ns_workspace_outline(ns_workspace *workspace, ns_error *err);

/* The metrics or the summary of a task that has been scored, as in ns_share_result. */
void ns_workspace_result(const ns_workspace *workspace, nesy_format format, char **result);

#endif
