#include "data/scenes/duplicates.h"

#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "data/digest.h"
#include "data/scenes/identity.h"

#define SAMPLED_SCENES 1000

/* How many scenes have each key. */
typedef struct {
    ns_interner keys;
    struct key_use {
        int32_t count, first, last;
    } * uses;
    int32_t scenes;
} key_counts;

static struct key_use *count_key(key_counts *c, uint64_t key, int32_t scene)
{
    int32_t known = c->keys.count, number = ns_intern(&c->keys, &(int64_t){(int64_t)key}, 1);
    if (number == known) {
        NS_GROW(c->uses, known);
        c->uses[number] = (struct key_use){0, scene, -1};
    }
    struct key_use *use = &c->uses[number];
    use->count += use->last != scene;
    use->last = scene;
    return use;
}

/* What over a third of all scenes share is a template or a placeholder, and tells no image. */
static bool is_common(const key_counts *c, uint64_t key)
{
    int32_t number = ns_intern_find(&c->keys, &(int64_t){(int64_t)key}, 1);
    int64_t count = number < 0 ? 0 : c->uses[number].count;
    return count > 2 && 3 * count > c->scenes;
}

static void free_counts(key_counts *c)
{
    ns_interner_free(&c->keys);
    free(c->uses);
}

/* Without the file system, so that it holds also where the image files are absent. */
static uint64_t hash_path(const char *path)
{
    uint64_t *keys = NS_NEW(uint64_t, (int64_t)strlen(path) + 1);
    int depth = 0;
    for (size_t size; *path; path += size + (path[size] == '/')) {
        size = strcspn(path, "/");
        if (size == 2 && memcmp(path, "..", 2) == 0) {
            depth -= depth > 0;
        } else if (size > 1 || (size == 1 && *path != '.')) {
            keys[depth + 1] = ns_hash(keys[depth], path, size);
            depth++;
        }
    }
    uint64_t key = keys[depth];
    free(keys);
    return key;
}

static uint64_t hash_box(const ns_scene *scene, int place)
{
    return ns_hash(0, scene->annotated.list[place].box, sizeof scene->annotated.list->box);
}

static key_counts count_boxes(const ns_scenes *scenes, int32_t total)
{
    key_counts boxes = {0};
    int64_t stride = ns_ceil_div(total, SAMPLED_SCENES);
    for (ns_split_id split = NS_TRAIN; split <= NS_TEST; split++) {
        for (int64_t i = 0; i < scenes->counts[split]; i += stride, boxes.scenes++) {
            ns_scene scene = ns_scene_at(scenes, split, i);
            for (int place = 0; place < scene.annotated.count + scene.cut_count; place++)
                count_key(&boxes, hash_box(&scene, place), boxes.scenes);
        }
    }
    return boxes;
}

/* Entities tell an image if there are several, and most are no template's. Otherwise only the
 * same record is known again: its id, as its file gave it, with all its annotations. */
static uint64_t content_by_annotations(const ns_scenes *scenes, const ns_scene *scene,
                                       ns_split_id split, const key_counts *boxes)
{
    int count = scene->annotated.count + scene->cut_count, common = 0;
    for (int place = 0; place < count; place++)
        common += is_common(boxes, hash_box(scene, place));
    ns_scene_identity identity = ns_identify_scene(scene, &scenes->vocabulary);
    if (count >= 2 && 2 * common < count)
        return identity.entities;
    if (count == 0 || *scene->image)
        return NS_ANONYMOUS;
    const char *id = scene->id;
    size_t size = strlen(ns_split_names[split]);
    if (strncmp(id, ns_split_names[split], size) == 0 && id[size] == '/')
        id += size + 1;
    return ns_hash(identity.annotations, id, strlen(id));
}

static int32_t root_of(int32_t *first, int32_t scene)
{
    while (first[scene] != scene)
        scene = first[scene] = first[first[scene]];
    return scene;
}

static void join_equal(int32_t *first, const uint64_t *keys, int32_t total, bool unless_common)
{
    key_counts c = {.scenes = total};
    int32_t *earliest = NS_NEW(int32_t, total);
    for (int32_t i = 0; i < total; i++)
        earliest[i] = count_key(&c, keys[i], i)->first;
    for (int32_t i = 0; i < total; i++) {
        if (keys[i] == NS_ANONYMOUS || (unless_common && is_common(&c, keys[i])))
            continue;
        int32_t a = root_of(first, i), b = root_of(first, earliest[i]);
        first[NS_MAX(a, b)] = NS_MIN(a, b);
    }
    free(earliest);
    free_counts(&c);
}

ns_scene_duplicates ns_find_duplicates(const ns_scenes *scenes, const ns_scene_scan *scans)
{
    int32_t total = (int32_t)(scenes->counts[NS_TRAIN] + scenes->counts[NS_VALIDATION] +
                              scenes->counts[NS_TEST]);
    ns_scene_duplicates duplicates = {NS_NEW(int32_t, total), NS_NEW(uint64_t, total)};
    uint64_t *paths = NS_NEW(uint64_t, total);
    key_counts boxes = scans ? (key_counts){0} : count_boxes(scenes, total);
    int32_t number = 0;
    for (ns_split_id split = NS_TRAIN; split <= NS_TEST; split++) {
        for (int64_t i = 0; i < scenes->counts[split]; i++, number++) {
            ns_scene scene = ns_scene_at(scenes, split, i);
            duplicates.first[number] = number;
            paths[number] = *scene.image ? hash_path(scene.image) : NS_ANONYMOUS;
            if (!scans)
                duplicates.contents[number] = content_by_annotations(scenes, &scene, split, &boxes);
            else if (!scans[number].blank)
                duplicates.contents[number] = scans[number].pixels;
        }
    }
    join_equal(duplicates.first, duplicates.contents, total, false);
    join_equal(duplicates.first, paths, total, !scans);
    for (int32_t i = 0; i < total; i++)
        duplicates.first[i] = root_of(duplicates.first, i);
    free_counts(&boxes);
    free(paths);
    return duplicates;
}
