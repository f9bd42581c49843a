/* Metrics. This is the only reader of true concepts. */
#ifndef NS_GROUNDING_SCORE_H
#define NS_GROUNDING_SCORE_H

#include "grounding/proxy.h"
#include "grounding/task.h"

/* Collective. ln q for every picture, [pictures][symbols]; the caller frees it. */
float *ns_classify(const ns_net *classifier, const ns_context *context,
                   const ns_pictures *pictures);

/* From labels alone: the share that the predicted symbols have, and the mean −ln P(label). */
ns_validation ns_score_labels(const ns_knowledge *knowledge, const ns_split *split,
                              const float *log_q);

typedef struct {
    int64_t examples; /* 0: the task has no such split */
    ns_validation labels;
    double acc_z, acc_z_renamed;
    int32_t
        *confusion; /* [true symbol][predicted symbol] over all instances; the caller frees it */
} ns_score;

/* Collective. */
ns_score ns_score_split(const ns_task *task, const ns_context *context, ns_split_id id);

typedef struct {
    int32_t *confusion; /* [cluster][true symbol] over the training pictures; the caller frees it */
    double purity;      /* the share of them that have their cluster's most common concept */
} ns_cluster_score;

ns_cluster_score ns_score_clusters(const ns_task *task, const ns_proxy *proxy);

/* The proxy's sketch, with each picture's cluster and true concept. The caller frees the text. */
char *ns_clusters_csv(const ns_task *task, const ns_proxy *proxy);

#endif
