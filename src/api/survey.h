/* The quick check before a job is queued: its data without decoding, its batch, and its memory. */
#ifndef NS_API_SURVEY_H
#define NS_API_SURVEY_H

#include "api/workspace.h"

typedef struct {
    ns_family_id family;
    int64_t examples; /* for training; pictures that turn out to be copies can lower it */
    bool validates;
    int batch, reference_batch; /* the second is the first unless the config has one */
    int64_t seed;
    ns_footprint memory;
} ns_survey;

/* Not collective: the workspace's world has one rank, and it has no task yet. Reads configs,
 * knowledge, manifests, annotations and weights, but of picture files only whether they are there,
 * and a few headers. Fails as training on so many ranks would. The workspace can then only be
 * freed. */
ns_status ns_workspace_survey(ns_workspace *workspace, int ranks, ns_survey *survey, ns_error *err);

/* The same from a config whose session has one rank. */
ns_status ns_survey_config(const nesy_config *config, int ranks, ns_survey *survey, ns_error *err);

#endif
