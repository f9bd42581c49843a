/* EGP's generative proxy (Section 3.3): soft clusters of the training images, which give the
 * p(x_i, x_j | c_ij) of equation (6).
 *
 * The paper's is fitted once, without labels, as in its Appendix B.5: an encoder, UMAP, and a
 * Gaussian mixture with a component for each symbol. UMAP's defaults are the paper's. The
 * autoencoder's are not (10 dimensions, batch 256, 10 epochs at 1e-3), since those stall on a few
 * thousand images. grounding/search/choice.h makes proxies in another way, with the labels. */
#ifndef NS_GROUNDING_EGP_PROXY_H
#define NS_GROUNDING_EGP_PROXY_H

#include "grounding/egp/proxy_settings.h"

typedef struct {
    int clusters;
    int64_t images;
    float *responsibilities; /* [images][clusters]: r */
    float *weights;          /* [clusters]: π */
    float *sketch;           /* [ns_sketched(images)][2]: points to plot */
    uint64_t origin;         /* a hash of what it was fitted to */
    bool cached;
    double seconds;
} ns_proxy;

/* What one proxy is fitted to. Left at 0, the rest is N2D. */
typedef struct {
    int number, symbols; /* the number names its checkpoint sections */
    const ns_image_set *images;
    ns_image_set imported; /* their embeddings; none if an encoder has to make them */
    bool owns_imported;
    ns_encoder_id encoder;
    int head, other_heads;
    bool bound; /* it can serve only one concept */
} ns_proxy_source;

/* With the source's encoder, heads and number of clusters. */
ns_proxy_settings ns_proxy_settings_of(const ns_proxy_settings *shared,
                                       const ns_proxy_source *source);

/* "n2d", "split-2" or "imported". */
ns_short_text ns_proxy_name(const ns_proxy_source *source);

uint64_t ns_proxy_source_hash(uint64_t key, const ns_proxy_source *source);

/* Whether these settings can be fitted to these images. Not collective. */
ns_status ns_proxy_check(const ns_proxy_settings *shared, const ns_proxy_source *source,
                         ns_error *err);

/* Collective. Takes each of proxies[count] from the run's checkpoint or from egp.cache, or else
 * fits it. They start zeroed and become a part of the checkpoint, so they must outlive training.
 * Free them on failure too. */
ns_status ns_proxies_obtain(ns_proxy *proxies, ns_run *run, const ns_proxy_settings *shared,
                            const ns_proxy_source *sources, int count, ns_error *err);

/* One from a loaded checkpoint alone, which must have been made from this source. */
ns_status ns_proxy_restore(ns_proxy *proxy, ns_checkpoint *checkpoint,
                           const ns_proxy_settings *shared, const ns_proxy_source *source,
                           ns_error *err);

/* With zeroed arrays. */
ns_proxy ns_proxy_new(int clusters, int64_t images, uint64_t origin);

/* Makes it a part of the checkpoint; and takes out one that ns_proxies_obtain has put there. */
void ns_proxy_track(ns_proxy *proxy, ns_checkpoint *checkpoint, const char *owner);
void ns_proxy_forget(ns_checkpoint *checkpoint, const ns_proxy_source *source);

void ns_proxy_free(ns_proxy *proxy);

/* An image's likeliest cluster. */
int32_t ns_proxy_cluster(const ns_proxy *proxy, int64_t image);

#endif
