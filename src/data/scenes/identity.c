#include "data/scenes/identity.h"

#include <string.h>

#include "core/random.h"

static uint64_t hash_name(uint64_t key, const ns_names *names, int number)
{
    const char *name = number < 0 ? "" : names->names[number];
    return ns_hash(key, name, strlen(name));
}

static uint64_t hash_entity(const ns_scene *scene, const ns_names *classes, int place)
{
    if (place < 0)
        return 0;
    const ns_entity *entity = &scene->annotated.list[place];
    return hash_name(ns_hash(0, entity->box, sizeof entity->box), classes, entity->category);
}

/* Sums of hashes do not depend on their order. */
ns_scene_identity ns_identify_scene(const ns_scene *scene, const ns_scene_vocabulary *vocabulary)
{
    const ns_names *classes = &vocabulary->classes;
    ns_scene_identity identity = {0};
    for (int i = 0; i < scene->annotated.count + scene->cut_count; i++)
        identity.entities += hash_entity(scene, classes, i);
    identity.annotations = identity.entities;
    for (int i = 0; i < scene->relation_count + scene->lost_count; i++) {
        const ns_relation *relation = &scene->relations[i];
        uint64_t ends = ns_subkey(hash_entity(scene, classes, relation->subject),
                                  hash_entity(scene, classes, relation->object));
        identity.annotations += hash_name(ns_subkey(ends, (uint64_t)relation->repeats),
                                          &vocabulary->predicates, relation->predicate);
    }
    return identity;
}
