/* A rank's share of a split, a few scenes at a time, as views for a model. */
#ifndef NS_NEURORULE_EVAL_SCENE_LOADER_H
#define NS_NEURORULE_EVAL_SCENE_LOADER_H

#include "neurorule/inference/inference.h"

/* A frozen feature extractor's entities for a rank's scenes, without masks. Start from {0}. */
typedef struct {
    int64_t count;
    ns_entities *entities;
} ns_detection_cache;

void ns_detection_cache_free(ns_detection_cache *cache);

typedef struct {
    const ns_scenes *scenes;
    ns_split_id split;
    ns_view_kind kind;
    ns_feature_extractor *extractor;
    ns_held_out held_out;
    ns_detection_cache *detection_cache; /* optional: one loader fills it for later ones */
    int64_t done;
    int count;
    int32_t indices[NS_MAX_VIEWS];
    ns_view views[NS_MAX_VIEWS];
    ns_status status; /* of reading the images */
    ns_error err;
} ns_scene_loader;

/* Over the entities that the model's task gives, with none held out. */
ns_scene_loader *ns_scene_loader_new(const ns_scene_model *model, const ns_scenes *scenes,
                                     ns_split_id split);

/* False when no scene is left, or an image is unreadable. Not collective. */
bool ns_scene_loader_next(ns_scene_loader *loader, const ns_comm *host);

/* Collective. Frees the loader, and says whether any rank's has failed. */
ns_status ns_scene_loader_close(ns_scene_loader *loader, ns_comm *host, ns_error *err);

#endif
