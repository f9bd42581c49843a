/* Cluster naming: which proxy stands for which concept, and which symbol each cluster stands for,
 * judged by the training labels and by any concept labels that the user has given. Nothing here is
 * collective: every rank finds the same.
 *
 * The EGP paper does not name clusters; Section 3.3 mentions it as an alternative to pairs. */
#ifndef NS_GROUNDING_EGP_NAMING_NAMING_H
#define NS_GROUNDING_EGP_NAMING_NAMING_H

#include "grounding/egp/naming/map_search.h"
#include "grounding/egp/proxy.h"

/* The ways to give each concept a proxy. A concept has as many clusters in each, and all concepts
 * together at most NS_MAX_SOURCES. */
typedef struct {
    int count;
    ns_proxy *proxies; /* [count][concepts] */
    bool named;        /* cluster v stands for value v, unless another map clearly leads */
} ns_bindings;

/* The clusters of all concepts are numbered through, concept by concept. */
typedef struct {
    ns_best_maps best; /* over all bindings */
    int clusters, bindings;
    int64_t examples;
    double per_object;       /* the best map's share above chance, to the power 1 / slots */
    int tied;                /* how many of the best maps the labels cannot tell apart */
    int tied_bindings;       /* those with such a map, the best one included */
    int64_t rare, rare_lost; /* rare labels (map_evidence.h), and those that the best map loses */
    bool renames;            /* the clusters were named, and the best map changes that */
    ns_cluster_map rebound;  /* if several bindings tie: the best map of another */
} ns_naming;

/* The bindings share the budget. */
ns_naming ns_name_clusters(ns_bindings bindings, const ns_split *train,
                           const ns_knowledge *knowledge, int64_t budget, uint64_t key);

/* The best map alone. */
ns_cluster_map ns_best_naming(ns_bindings bindings, const ns_split *train,
                              const ns_knowledge *knowledge, int64_t budget, uint64_t key);

/* Forgets the maps, all but the best one's binding and its ties. */
void ns_keep_only_binding(ns_naming *naming);

/* The share of examples that the map in this place explains; NaN if there is none. */
double ns_naming_explained(const ns_naming *naming, int place);

/* [examples][slots]: every instance's named clusters, from the proxies of the best map's binding.
 * The caller frees it. */
int32_t *ns_named_assignments(const ns_naming *naming, const ns_proxy *proxies,
                              const ns_split *train, const ns_vocabulary *vocabulary);

#endif
