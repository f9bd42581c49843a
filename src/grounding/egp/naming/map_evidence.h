/* The training labels as evidence on the maps of one binding's clusters, and the test of whether
 * the best map of any binding clearly leads them. Clusters are numbered through, concept by
 * concept. */
#ifndef NS_GROUNDING_EGP_NAMING_MAP_EVIDENCE_H
#define NS_GROUNDING_EGP_NAMING_MAP_EVIDENCE_H

#include "grounding/egp/naming/map_search.h"
#include "grounding/egp/proxy.h"
#include "logic/shortcuts/audit.h"

/* Where few examples have further label columns, each of those enters twice: without them, and as
 * a rare label of more weight. Labels are counted apart for these two kinds. */
typedef enum { NS_COMMON_LABEL, NS_RARE_LABEL, NS_LABEL_KINDS } ns_label_kind;

typedef struct {
    const ns_proxy *proxies; /* [concepts] */
    const ns_split *train;
    ns_evidence evidence;
    int64_t weights[NS_LABEL_KINDS], labels[NS_LABEL_KINDS];
    int32_t (*groups_of)[NS_LABEL_KINDS]; /* [examples]; NS_PADDING for no rare label */
    ns_label_kind *kind_of;               /* [groups] */
    /* From ns_map_evidence_set_best: what the best map costs, keeps of each group, and loses. */
    int64_t best_cost, *best_keeps, best_loses[NS_LABEL_KINDS];
} ns_map_evidence;

ns_map_evidence ns_map_evidence_new(const ns_proxy *proxies, const ns_split *train,
                                    const ns_knowledge *knowledge);
void ns_map_evidence_free(ns_map_evidence *map_evidence);

/* Whether all label columns of the example hold under the map. assignment[slots] is scratch. */
bool ns_map_evidence_explains(const ns_map_evidence *map_evidence, const int32_t *map,
                              int64_t example, int32_t *assignment);

/* Sets the best map, whose own binding has the evidence `home`. The rest needs that. */
void ns_map_evidence_set_best(ns_map_evidence *map_evidence, const ns_map_evidence *home,
                              const ns_cluster_map *best);

/* Whether the best map does not clearly lead this one. */
bool ns_map_evidence_ties(const ns_map_evidence *map_evidence, const int32_t *map);

/* Of the maps that tie. `reference` is the best map if it is of this binding, and else NULL. */
ns_audit ns_map_evidence_audit(const ns_map_evidence *map_evidence, const int32_t *reference,
                               int64_t budget);

/* An image's cluster for this concept. */
int32_t ns_source_of(const ns_proxy *proxies, int concept, int64_t image);

#endif
