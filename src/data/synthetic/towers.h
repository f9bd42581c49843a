/* Draws towers of coloured shapes before a wall, with every pixel's entity and all relations. */
#ifndef NS_DATA_SYNTHETIC_TOWERS_H
#define NS_DATA_SYNTHETIC_TOWERS_H

#include "data/scenes/scenes.h"
#include "io/images/image.h"

#define NS_TOWER_SHAPES 4 /* the first classes; the other two are stuff */
#define NS_TOWER_CLASSES 6
#define NS_TOWER_PREDICATES 4
#define NS_MAX_TOWER_ENTITIES 14

extern const char *const ns_tower_classes[NS_TOWER_CLASSES],
    *const ns_tower_predicates[NS_TOWER_PREDICATES];

typedef struct {
    ns_image image, segments; /* the caller frees their pixels; a segment's id is its red */
    int count, relation_count;
    ns_entity entities[NS_MAX_TOWER_ENTITIES];
    ns_relation relations[NS_MAX_TOWER_ENTITIES * NS_MAX_TOWER_ENTITIES * NS_TOWER_PREDICATES];
} ns_towers;

/* At least 10 entities, in a square image. */
void ns_draw_towers(ns_towers *scene, int side, uint64_t key);

#endif
