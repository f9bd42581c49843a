/* What the warm start teaches: each slot's likeliest value, given the proxies and its label. */
#ifndef NS_GROUNDING_PSEUDO_LABELS_H
#define NS_GROUNDING_PSEUDO_LABELS_H

#include "grounding/naming.h"

/* Collective. Returns [examples][slots], which the caller frees. proxies[concepts] have a cluster
 * for each value, and symbol_of names them all. */
int32_t *ns_pseudo_labels(const ns_context *context, const ns_knowledge *knowledge,
                          const ns_split *train, const ns_proxy *proxies, const int32_t *symbol_of);

#endif
