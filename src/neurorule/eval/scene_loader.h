/* A rank's share of a split, a few scenes at a time, as a model sees them. */
#ifndef NS_NEURORULE_EVAL_SCENE_LOADER_H
#define NS_NEURORULE_EVAL_SCENE_LOADER_H

#include "neurorule/inference/inference.h"

/* What a frozen eye has made of the scenes of one walk, without the masks. Start from {0}. */
typedef struct {
    int64_t count;
    ns_entities *entities;
} ns_sightings;

void ns_sightings_free(ns_sightings *sightings);

typedef struct {
    const ns_scenes *scenes;
    ns_split_id split;
    ns_view_kind kind;
    ns_eye *eye;
    ns_held_out hidden;
    ns_sightings *sightings; /* if set, the same walk later takes them in place of the pictures */
    int64_t done;
    int count;
    int32_t indices[NS_MOST_VIEWS];
    ns_view views[NS_MOST_VIEWS];
    ns_status status; /* of reading the pictures */
    ns_error err;
} ns_walk;

/* Over the entities that the model's task gives, hiding none. */
ns_walk *ns_walk_new(const ns_scene_model *model, const ns_scenes *scenes, ns_split_id split);

/* False when no scene is left, or a picture is unreadable. Not collective. */
bool ns_walk_on(ns_walk *walk, const ns_comm *host);

/* Collective. Frees the walk, and says whether any rank's has failed. */
ns_status ns_walk_end(ns_walk *walk, ns_comm *host, ns_error *err);

#endif
