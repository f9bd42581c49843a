/* Searches the injective maps from clusters to symbols for those under which most labels hold. */
#ifndef NS_GROUNDING_MAP_SEARCH_H
#define NS_GROUNDING_MAP_SEARCH_H

#include <stdbool.h>

#include "kernels/diagram.h"

#define NS_MOST_SYMBOLS 256
#define NS_KEPT_MAPS 5

/* Examples with equal clusters and label, counted together. */
typedef struct {
    const ns_diagram *diagram;
    int clusters, symbols;
    int32_t groups;
    int32_t *rows;   /* [groups][slots + label_size]: each slot's cluster, then the label */
    int64_t *counts; /* [groups] */
} ns_cluster_evidence;

typedef struct {
    int32_t symbol_of[NS_MOST_SYMBOLS];
    int64_t explained; /* examples whose label holds */
} ns_cluster_map;

typedef struct {
    ns_cluster_map maps[NS_KEPT_MAPS]; /* best first */
    int count;
    bool exact;
} ns_best_maps;

/* Branch and bound within `budget` label checks, then as many again of annealing. Ties are ordered
 * by the key, so that no map is favoured. */
ns_best_maps ns_search_maps(const ns_cluster_evidence *evidence, int64_t budget, uint64_t key);

/* assignment[slots] is scratch. */
bool ns_map_explains(const ns_cluster_evidence *evidence, const int32_t *symbol_of, int64_t group,
                     int32_t *assignment);

#endif
