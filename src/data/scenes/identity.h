/* Hashes by which a scene is known again. None depends on ids, paths or the order of entities. */
#ifndef NS_DATA_SCENES_IDENTITY_H
#define NS_DATA_SCENES_IDENTITY_H

#include "data/scenes/scenes.h"

/* What a limit cut off counts like the rest. */
typedef struct {
    uint64_t entities;    /* the annotated boxes with their classes */
    uint64_t annotations; /* those and the relations */
} ns_scene_identity;

/* Classes and predicates count by name. */
ns_scene_identity ns_identify_scene(const ns_scene *scene, const ns_scene_vocabulary *vocabulary);

#endif
