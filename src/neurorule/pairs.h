/* The ordered pairs of a scene that a model scores: the M candidates of the paper's Table 3. */
#ifndef NS_NEURORULE_PAIRS_H
#define NS_NEURORULE_PAIRS_H

#include "core/arena.h"
#include "neurorule/view.h"

/* In a scene of more than `above` entities, each keeps its `per_entity` nearest. */
typedef struct {
    int above, per_entity;
} ns_pruning;

/* Rows by ascending (s, o). They include every (x, x), and (o, s) with (s, o). */
typedef struct {
    int entities;
    const int32_t *firsts;  /* [entities + 1]: the first row of each subject; NULL for all N² */
    const int16_t *objects; /* by row */
} ns_scene_pairs;

static inline ns_scene_pairs ns_all_pairs(int entities)
{
    return (ns_scene_pairs){.entities = entities};
}

static inline int ns_first_row(const ns_scene_pairs *pairs, int subject)
{
    return pairs->firsts ? pairs->firsts[subject] : subject * pairs->entities;
}

static inline int ns_pair_count(const ns_scene_pairs *pairs)
{
    return ns_first_row(pairs, pairs->entities);
}

static inline int ns_object_in(const ns_scene_pairs *pairs, int subject, int row)
{
    return pairs->firsts ? pairs->objects[row] : row - subject * pairs->entities;
}

/* −1 if the pair is pruned. */
int ns_row_of(const ns_scene_pairs *pairs, int subject, int object);

static inline bool ns_is_pruned(ns_pruning pruning, int entities)
{
    return entities > pruning.above && entities > pruning.per_entity + 1;
}

/* Nearness is the gap between two boxes, then the distance of their centres. A pair is kept in both
 * directions if either end keeps the other. Annotations have no say. The arrays lie in `memory`. */
ns_scene_pairs ns_prune_pairs(const ns_view *view, ns_pruning pruning, ns_arena *memory);

#endif
