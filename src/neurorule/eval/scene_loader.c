#include "neurorule/eval/scene_loader.h"

#include "core/memory.h"

#define BATCH_PAIRS 1024

void ns_detection_cache_free(ns_detection_cache *cache)
{
    for (int64_t i = 0; i < cache->count; i++) {
        free((void *)cache->entities[i].list);
        free((void *)cache->entities[i].features);
    }
    free(cache->entities);
    *cache = (ns_detection_cache){0};
}

ns_scene_loader *ns_scene_loader_new(const ns_scene_model *model, const ns_scenes *scenes,
                                     ns_split_id split)
{
    ns_scene_loader *loader = NS_NEW(ns_scene_loader, 1);
    loader->scenes = scenes;
    loader->split = split;
    loader->kind = model->settings->mode == NS_SGDET ? NS_VIEW_DETECTED : NS_VIEW_ANNOTATED;
    loader->extractor = model->extractor;
    return loader;
}

/* Fills in up to `limit` of this rank's scenes from number `first` on, and returns how many. */
static int list_scenes(const ns_scene_loader *loader, const ns_comm *host, int64_t first, int limit,
                       ns_scene *scenes)
{
    int count = 0;
    for (int64_t index = first * host->size + host->rank;
         count < limit && index < loader->scenes->counts[loader->split]; index += host->size)
        scenes[count++] = ns_scene_at(loader->scenes, loader->split, index);
    return count;
}

/* Gives the scenes their entities and features, from the cache if it has them. */
static ns_status extract(ns_scene_loader *loader, const ns_comm *host, ns_scene *scenes, int count)
{
    ns_detection_cache *cache = loader->detection_cache;
    bool cached = cache && cache->count >= loader->done + count;
    ns_scene next[NS_MAX_VIEWS];
    if (!cached) {
        ns_image_request prefetch = {
            next, .count = list_scenes(loader, host, loader->done + count, count, next)};
        NS_TRY(ns_feature_extractor_forward(loader->extractor, scenes, count, prefetch,
                                            !loader->held_out.classes, &loader->err));
    }
    for (int i = 0; cache && i < count; i++) {
        ns_entities *entities =
            loader->kind == NS_VIEW_DETECTED ? &scenes[i].detected : &scenes[i].annotated;
        if (cached) {
            *entities = cache->entities[loader->done + i];
            continue;
        }
        NS_GROW(cache->entities, cache->count);
        cache->entities[cache->count++] = (ns_entities){
            entities->count, ns_duplicate(entities->list, entities->count, sizeof(ns_entity)),
            ns_duplicate(entities->features,
                         entities->count * loader->extractor->sizes.mask2former.width,
                         sizeof(float)),
            .panoptic = ""};
    }
    return NS_OK;
}

bool ns_scene_loader_next(ns_scene_loader *loader, const ns_comm *host)
{
    ns_scene scenes[NS_MAX_VIEWS];
    int count = list_scenes(
        loader, host, loader->done,
        loader->extractor ? ns_feature_extractor_batch(loader->extractor) : NS_MAX_VIEWS, scenes);
    if (loader->extractor && count > 0 && loader->status == NS_OK)
        loader->status = extract(loader, host, scenes, count);
    loader->count = 0;
    for (int pairs = 0; loader->status == NS_OK && loader->count < count &&
                        (loader->extractor || pairs < BATCH_PAIRS);
         loader->count++) {
        ns_view *view = &loader->views[loader->count];
        ns_view_scene(view, &scenes[loader->count], loader->kind, loader->held_out);
        loader->indices[loader->count] = (int32_t)(loader->done++ * host->size + host->rank);
        pairs += view->count * view->count;
    }
    return loader->count > 0;
}

ns_status ns_scene_loader_close(ns_scene_loader *loader, ns_comm *host, ns_error *err)
{
    ns_status status = loader->status;
    if (status != NS_OK)
        *err = loader->err;
    free(loader);
    return ns_comm_agree(host, status, err);
}
