/* The part of a scene that a model gets: some of its entities, and the relations among them. */
#ifndef NS_NEURORULE_VIEW_H
#define NS_NEURORULE_VIEW_H

#include "neurorule/open_vocabulary.h"

typedef enum {
    NS_VIEW_ANNOTATED,
    NS_VIEW_DETECTED,
    NS_VIEW_MATCHED, /* the detections that have an annotated entity; without any, the annotated */
} ns_view_kind;

typedef struct {
    ns_scene scene;
    ns_entities source;
    ns_held_out held_out;
    const int32_t *mirror; /* NULL, or left and right swap, and predicate p becomes mirror[p] */
    int count;
    int16_t picks[NS_MAX_ENTITIES];   /* places in `source` */
    int16_t origins[NS_MAX_ENTITIES]; /* the annotated entity of each, or −1 */
    int16_t places[NS_MAX_ENTITIES];  /* of each annotated entity in the view, or −1 */
} ns_view;

/* Leaves out the entities and relations of held-out names. */
void ns_view_scene(ns_view *view, const ns_scene *scene, ns_view_kind kind, ns_held_out held_out);

static inline const ns_entity *ns_view_entity(const ns_view *view, int place)
{
    return &view->source.list[view->picks[place]];
}

/* The scene's relation `index`, between places in the view. False if the view lacks it, as it does
 * every relation of an entity to itself. */
bool ns_view_relation(const ns_view *view, int index, ns_relation *relation);

#endif
