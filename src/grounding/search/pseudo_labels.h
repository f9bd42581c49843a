/* The chosen mixture's E step over all training examples: the classifier's targets. */
#ifndef NS_GROUNDING_SEARCH_PSEUDO_LABELS_H
#define NS_GROUNDING_SEARCH_PSEUDO_LABELS_H

#include "grounding/egp/naming/naming.h"

typedef struct {
    int32_t *assignments; /* [examples][slots] the likeliest values, for the warm start */
    float *log_priors;    /* [examples][width] (label_prior.h), for the method */
    int concepts;
    ns_proxy *proxies; /* [concepts] each image's mean posterior, for the EGP loss */
} ns_pseudo_labels;

/* Collective. proxies[concepts] have a cluster for each value, and symbol_of names them all. */
ns_pseudo_labels ns_infer_pseudo_labels(const ns_context *context, const ns_knowledge *knowledge,
                                        const ns_split *train, const ns_proxy *proxies,
                                        const int32_t *symbol_of);

/* Accepts a zeroed one. */
void ns_pseudo_labels_free(ns_pseudo_labels *labels);

#endif
