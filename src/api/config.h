/* A config as its sources give it, with the family whose keys it has. */
#ifndef NS_API_CONFIG_H
#define NS_API_CONFIG_H

#include "api/call.h"
#include "train/family.h"
#include "train/sweep.h"

struct nesy_config {
    const nesy_session *session;
    ns_family_id family;
    ns_config *keys;
    char *path;
    char *run;         /* the folder that it is of; or NULL */
    uint64_t run_hash; /* of that run's config file, as it was loaded */
};

typedef struct {
    const char *path;
    const ns_sweep *sweep; /* NULL, or its cell's settings come after the file's */
    int cell;
    const char *const *assignments; /* come last; NULL, or they end with NULL */
    const char *text;               /* in place of the file's, or NULL */
} ns_config_sources;

const ns_family *ns_family_of(const nesy_config *config);

/* Not collective. *config is NULL on failure. */
ns_status ns_config_from_sources(nesy_config **config, const nesy_session *session,
                                 const ns_config_sources *sources, ns_error *err);

/* Collective. nesy_config_load_run, inside another call. */
ns_status ns_config_of_run(nesy_config **config, const nesy_session *session, const char *folder,
                           const char *const *assignments, ns_error *err);

/* A copy of the keys, with the defaults that depend on others. Fails if a required key has no
 * value. Free it on failure too. */
ns_status ns_config_finalize(ns_config **keys, const nesy_config *config, ns_error *err);

ns_status ns_apply_assignments(ns_config *keys, const char *const *assignments, ns_error *err);

/* Fails unless the run in `folder` is of the family that a command or function needs. */
ns_status ns_expect_family(const char *folder, ns_family_id is, ns_family_id needed,
                           const char *who, ns_error *err);

/* Fails unless the config is of a run folder, and that still holds this run. */
ns_status ns_require_run(const nesy_config *config, ns_error *err);

#endif
