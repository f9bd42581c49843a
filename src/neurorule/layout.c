#include "neurorule/layout.h"

#include "core/memory.h"

/* Fills first_path, and paths unless that is NULL. Entities and rows are those of the batch. */
static void list_paths(const ns_scene_layout *host, int32_t *first_path, ns_path *paths)
{
    int32_t *row_to = ns_resize(NULL, host->entities, sizeof *row_to), count = 0;
    memset(row_to, 0xff, (size_t)host->entities * sizeof *row_to);
    const ns_pair_place *places = host->places;
    for (int s = 0; s < host->entities; s++) {
        int begin = host->first_pair[s], end = host->first_pair[s + 1];
        int scene = places[begin].first_entity;
        for (int row = begin; row < end; row++)
            row_to[scene + places[row].o] = row;
        for (int row = begin; row < end; row++) {
            first_path[row] = count;
            const int32_t *of_object = host->first_pair + scene + places[row].o;
            for (int back = of_object[0]; back < of_object[1]; back++) {
                int32_t first = row_to[scene + places[back].o];
                if (first >= begin && paths)
                    paths[count] = (ns_path){first, places[back].inverse};
                count += first >= begin;
            }
        }
    }
    first_path[host->pairs] = count;
    free(row_to);
}

static void upload_paths(ns_tape *tape, const ns_scene_layout *host, ns_scene_layout *layout)
{
    int32_t *first_path = NS_TAPE_HOST(tape, int32_t, host->pairs + 1);
    list_paths(host, first_path, NULL);
    ns_path *paths = NS_TAPE_HOST(tape, ns_path, first_path[host->pairs]);
    list_paths(host, first_path, paths);
    layout->first_path = NS_TAPE_UPLOAD(tape, first_path, host->pairs + 1);
    layout->paths = NS_TAPE_UPLOAD(tape, paths, first_path[host->pairs]);
}

ns_scene_layout ns_lay_out_pairs(ns_tape *tape, const ns_scene_pairs *scenes, int count,
                                 bool with_paths)
{
    ns_scene_layout host = {0};
    for (const ns_scene_pairs *scene = scenes; scene < scenes + count; scene++) {
        host.entities += scene->entities;
        host.pairs += ns_pair_count(scene);
        host.largest = NS_MAX(host.largest, scene->entities);
        host.pruned |= scene->firsts != NULL;
    }
    ns_pair_place *places = ns_arena_take(&tape->host_memory, (size_t)host.pairs * sizeof *places);
    int32_t *first_pair = NS_TAPE_HOST(tape, int32_t, host.entities + 1), entity = 0, base = 0;
    for (const ns_scene_pairs *scene = scenes; scene < scenes + count; scene++) {
        for (int s = 0; s < scene->entities; s++) {
            first_pair[entity + s] = base + ns_first_row(scene, s);
            for (int row = ns_first_row(scene, s); row < ns_first_row(scene, s + 1); row++) {
                int o = ns_object_in(scene, s, row);
                places[base + row] =
                    (ns_pair_place){s, o, scene->entities, entity, base + ns_row_of(scene, o, s)};
            }
        }
        entity += scene->entities;
        base += ns_pair_count(scene);
    }
    first_pair[entity] = base;
    host.places = places;
    host.first_pair = first_pair;

    ns_scene_layout layout = host;
    layout.places = NS_TAPE_UPLOAD(tape, places, host.pairs);
    layout.first_pair = NS_TAPE_UPLOAD(tape, first_pair, host.entities + 1);
    if (host.pruned && with_paths)
        upload_paths(tape, &host, &layout);
    return layout;
}

ns_scene_layout ns_lay_out_scenes(ns_tape *tape, const int32_t *entity_counts, int count)
{
    ns_scene_pairs *scenes = NS_TAPE_HOST(tape, ns_scene_pairs, count);
    for (int i = 0; i < count; i++)
        scenes[i] = ns_all_pairs(entity_counts[i]);
    return ns_lay_out_pairs(tape, scenes, count, false);
}
