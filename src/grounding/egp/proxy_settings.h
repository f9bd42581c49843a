/* The keys of the paper's proxy: egp.cache and those under egp.proxy. */
#ifndef NS_GROUNDING_EGP_PROXY_SETTINGS_H
#define NS_GROUNDING_EGP_PROXY_SETTINGS_H

#include "cluster/clusters.h"
#include "grounding/egp/encoders/encoders.h"

typedef struct {
    const ns_config *config;        /* to blame a key in an error */
    const char *cache, *embeddings; /* paths, or "" */
    ns_encoder_id choice;           /* egp.proxy.encoder */
    const ns_int_table *bind;
    /* ns_proxy_settings_of completes these two for one proxy. */
    ns_encoder_settings encoder;
    ns_cluster_settings clustering; /* 0 clusters: one for each symbol */
} ns_proxy_settings;

extern const ns_key ns_proxy_keys[];

/* An encoder trains with the classifier's micro-batches, checkpoints and time limit. */
ns_proxy_settings ns_proxy_settings_from(const ns_config *config, uint64_t seed,
                                         const ns_loop_settings *classifier_loop);

/* Whether they choose encoders or embeddings, in place of N2D. */
static inline bool ns_names_a_proxy(const ns_proxy_settings *settings)
{
    return settings->choice != NS_ENCODER_N2D || settings->bind->columns > 0 ||
           *settings->embeddings;
}

#endif
