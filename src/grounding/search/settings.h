/* The keys of the search for a grounding. */
#ifndef NS_GROUNDING_SEARCH_SETTINGS_H
#define NS_GROUNDING_SEARCH_SETTINGS_H

#include "core/config.h"

typedef struct {
    int images; /* the most rows */
    int dims;   /* the most principal components */
    uint64_t key;
} ns_sample_settings;

/* When the plain semantic loss and the paper's clusters are trained as candidates. */
typedef enum { NS_BASELINES_IN_DOUBT, NS_BASELINES_ALWAYS, NS_BASELINES_NEVER } ns_baselines;
#define NS_BASELINES_NAMES "doubt, always, never"

typedef struct {
    bool enabled; /* egp.search; ns_searches says whether it runs */
    ns_sample_settings sample;
    int rounds;
    bool label_prior;
    ns_baselines baselines;
    double plain_share;
} ns_search_settings;

extern const ns_key ns_search_keys[];

ns_search_settings ns_search_settings_from(const ns_config *config, uint64_t seed);

#endif
