/* Where the entities and ordered pairs of a batch lie. */
#ifndef NS_KERNELS_NEURORULE_LAYOUT_H
#define NS_KERNELS_NEURORULE_LAYOUT_H

#include "kernels/kernel.h"

/* Scenes lie end to end. A scene's pairs are rows by ascending (s, o): all N², or the M that
 * pruning keeps. Those include every (x, x), and (o, s) with (s, o). */
typedef struct {
    int32_t s, o, n;
    int32_t first_entity; /* the row of the scene's entity 0 */
    int32_t inverse;      /* the row of (o, s) */
} ns_pair_place;

/* The rows of (s, x) and of (x, o). */
typedef struct {
    int32_t first, second;
} ns_path;

typedef struct {
    int entities, pairs;
    int largest;                 /* N */
    int pruned;                  /* some scene lacks a pair */
    const ns_pair_place *places; /* [pairs] */
    const int32_t *first_pair;   /* [entities + 1]: the first row with that subject */
    /* For chains over pruned pairs: each pair's paths, by ascending x. */
    const int32_t *first_path; /* [pairs + 1] */
    const ns_path *paths;
} ns_scene_layout;

/* Without pruning: the row of (s, o) in the scene whose pair `at` is in `row`. */
NS_PORTABLE int64_t ns_pair_row(ns_pair_place at, int64_t row, int s, int o)
{
    return row + (s - at.s) * at.n + (o - at.o);
}

NS_PORTABLE int ns_path_count(const ns_scene_layout *layout, int64_t row)
{
    return layout->pruned ? layout->first_path[row + 1] - layout->first_path[row]
                          : layout->places[row].n;
}

NS_PORTABLE ns_path ns_path_at(const ns_scene_layout *layout, int64_t row, int number)
{
    if (layout->pruned)
        return layout->paths[layout->first_path[row] + number];
    ns_pair_place at = layout->places[row];
    ns_path path = {(int32_t)ns_pair_row(at, row, at.s, number),
                    (int32_t)ns_pair_row(at, row, number, at.o)};
    return path;
}

#endif
