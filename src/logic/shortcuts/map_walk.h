/* Branch and bound over maps. */
#ifndef NS_LOGIC_SHORTCUTS_MAP_WALK_H
#define NS_LOGIC_SHORTCUTS_MAP_WALK_H

#include "logic/shortcuts/maps.h"

typedef struct ns_map_walk ns_map_walk;

struct ns_map_walk {
    bool injective;       /* within each concept */
    int64_t max_cost;     /* `visit` may lower it; below 0 ends the walk */
    int64_t checks_left;  /* of labels. At a max_cost of INT64_MAX one map is visited regardless */
    const int32_t *first; /* NULL, or a map whose values go first among equals */
    ns_random random;     /* orders the others */
    void (*visit)(ns_map_walk *, const int32_t *map, int64_t cost);
    void *self;
};

/* Visits every map within max_cost, the promising ones first. False if the checks ran out. */
bool ns_walk_maps(const ns_evidence *evidence, ns_map_walk *walk);

#endif
