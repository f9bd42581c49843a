/* Hashes by which a scene is known again. None depends on ids, paths or the order of entities. */
#ifndef NS_DATA_SCENE_IDENTITY_H
#define NS_DATA_SCENE_IDENTITY_H

#include "data/scenes.h"

/* Each covers what the one before does. Entities that a limit cut off count like the others. */
typedef struct {
    uint64_t boxes;       /* the size and the annotated boxes */
    uint64_t entities;    /* their classes */
    uint64_t annotations; /* the relations */
} ns_scene_identity;

/* Classes and predicates count by name. */
ns_scene_identity ns_identify_scene(const ns_scene *scene, const ns_scene_vocabulary *vocabulary);

#endif
