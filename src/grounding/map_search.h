/* Searches the injective maps from clusters to symbols for those that cost least. */
#ifndef NS_GROUNDING_MAP_SEARCH_H
#define NS_GROUNDING_MAP_SEARCH_H

#include "logic/maps.h"

#define NS_KEPT_MAPS 5

typedef struct {
    int32_t symbol_of[NS_MOST_SOURCES];
    int64_t cost;
    int64_t explained; /* examples whose label holds */
} ns_cluster_map;

typedef struct {
    ns_cluster_map maps[NS_KEPT_MAPS]; /* best first */
    int count;
    bool exact;
} ns_best_maps;

/* Branch and bound within `budget` label checks, then as many again of annealing. Ties are ordered
 * by the key, so that no map is favoured. */
ns_best_maps ns_search_maps(const ns_evidence *evidence, int64_t budget, uint64_t key);

#endif
