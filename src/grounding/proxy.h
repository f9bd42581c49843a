/* EGP's generative proxy: soft clusters of the training pictures, fitted once without labels. */
#ifndef NS_GROUNDING_PROXY_H
#define NS_GROUNDING_PROXY_H

#include "cluster/clusters.h"
#include "grounding/autoencoder.h"
#include "grounding/embeddings.h"

typedef struct {
    int clusters;
    int64_t pictures;
    float *responsibilities; /* [pictures][clusters] */
    float *weights;          /* [clusters] */
    float *sketch;           /* [ns_sketched(pictures)][2] */
    uint64_t origin;         /* a hash of what it was fitted to */
    bool cached;
    double seconds;
} ns_proxy;

typedef struct {
    ns_autoencoder_settings encoder;
    ns_cluster_settings clustering;
} ns_proxy_settings;

extern const ns_key ns_proxy_keys[];

ns_proxy_settings ns_proxy_settings_from(const ns_config *config, int symbols);

/* What one concept's proxy is fitted to. */
typedef struct {
    int concept, symbols;
    const ns_pictures *pictures;
    ns_embeddings imported;
} ns_proxy_source;

uint64_t ns_proxy_source_hash(uint64_t key, const ns_proxy_source *source);

/* Whether these settings can be fitted to these pictures. Not collective. */
ns_status ns_proxy_check(const ns_config *config, const ns_proxy_source *source, ns_error *err);

/* Collective. Takes it from the run's checkpoint or from egp.cache, or else fits it. It becomes a
 * part of the checkpoint, so it must outlive training. Free it on failure too. */
ns_status ns_proxy_obtain(ns_proxy *proxy, ns_run *run, const ns_config *config,
                          const ns_proxy_source *source, ns_error *err);

/* The same from a loaded checkpoint alone, which must have been made from this source. */
ns_status ns_proxy_recall(ns_proxy *proxy, ns_checkpoint *checkpoint, const ns_config *config,
                          const ns_proxy_source *source, ns_error *err);
void ns_proxy_free(ns_proxy *proxy);

/* A picture's likeliest cluster. */
int32_t ns_proxy_cluster(const ns_proxy *proxy, int64_t picture);

#endif
