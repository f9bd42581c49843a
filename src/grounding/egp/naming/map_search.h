/* Searches the injective maps from clusters to symbols for those that cost least. */
#ifndef NS_GROUNDING_EGP_NAMING_MAP_SEARCH_H
#define NS_GROUNDING_EGP_NAMING_MAP_SEARCH_H

#include "logic/shortcuts/maps.h"

#define NS_KEPT_MAPS 5

typedef struct {
    int32_t symbol_of[NS_MAX_SOURCES];
    int64_t cost;
    int64_t explained; /* examples whose label holds */
    int binding;       /* of proxies to concepts; the search leaves it 0 */
} ns_cluster_map;

typedef struct {
    ns_cluster_map maps[NS_KEPT_MAPS]; /* best first */
    int count;
    bool exact;
} ns_best_maps;

/* Takes the map in if it is new and among the cheapest. It comes after its equals. */
void ns_offer_map(ns_best_maps *best, const ns_cluster_map *map, int sources);

/* Branch and bound within `budget` label checks, then as many again of annealing. Ties are ordered
 * by the key, so that no map is favoured. */
ns_best_maps ns_search_maps(const ns_evidence *evidence, int64_t budget, uint64_t key);

#endif
