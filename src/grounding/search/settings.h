/* The keys of the search for a grounding. */
#ifndef NS_GROUNDING_SEARCH_SETTINGS_H
#define NS_GROUNDING_SEARCH_SETTINGS_H

#include "core/config.h"
#include "grounding/search/sample.h"

extern const ns_key ns_search_keys[];

/* When the plain semantic loss and the paper's clusters are trained as candidates. In the order of
 * the choices of search.baselines. */
typedef enum { NS_BASELINES_IN_DOUBT, NS_BASELINES_ALWAYS, NS_BASELINES_NEVER } ns_baselines;

typedef struct {
    ns_sample_settings sample;
    int rounds;
    ns_baselines baselines;
    double plain_share;
} ns_search_settings;

ns_search_settings ns_search_settings_from(const ns_config *config);

/* After the last source: sets the defaults that depend on other keys. */
void ns_search_defaults(ns_config *config);

/* Whether the run searches. The search is a way of naming, so it needs egp.align. */
bool ns_searches(const ns_config *config);

/* Whether the config chooses the encoders or the embeddings of the paper's proxy. */
bool ns_names_a_proxy(const ns_config *config);

#endif
