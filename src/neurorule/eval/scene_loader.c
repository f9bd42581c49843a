#include "neurorule/eval/scene_loader.h"

#include "core/memory.h"

#define ENOUGH_PAIRS 1024

void ns_detection_cache_free(ns_detection_cache *detection_cache)
{
    for (int64_t i = 0; i < detection_cache->count; i++) {
        free((void *)detection_cache->entities[i].list);
        free((void *)detection_cache->entities[i].features);
    }
    free(detection_cache->entities);
    *detection_cache = (ns_detection_cache){0};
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

/* Fills in up to `most` of this rank's scenes from number `first` on, and returns how many. */
static int list_scenes(const ns_scene_loader *loader, const ns_comm *host, int64_t first, int most,
                       ns_scene *scenes)
{
    int count = 0;
    for (int64_t index = first * host->size + host->rank;
         count < most && index < loader->scenes->counts[loader->split]; index += host->size)
        scenes[count++] = ns_scene_at(loader->scenes, loader->split, index);
    return count;
}

static ns_status see(ns_scene_loader *loader, const ns_comm *host, ns_scene *scenes, int count)
{
    ns_detection_cache *kept = loader->detection_cache;
    bool known = kept && kept->count >= loader->done + count;
    ns_scene next[NS_MAX_VIEWS];
    if (!known) {
        ns_image_request order = {
            next, .count = list_scenes(loader, host, loader->done + count, count, next)};
        NS_TRY(ns_feature_extractor_forward(loader->extractor, scenes, count, order,
                                            !loader->hidden.classes, &loader->err));
    }
    for (int i = 0; kept && i < count; i++) {
        ns_entities *seen =
            loader->kind == NS_VIEW_DETECTED ? &scenes[i].detected : &scenes[i].annotated;
        if (known) {
            *seen = kept->entities[loader->done + i];
            continue;
        }
        NS_GROW(kept->entities, kept->count);
        kept->entities[kept->count++] = (ns_entities){
            seen->count, ns_duplicate(seen->list, seen->count, sizeof(ns_entity)),
            ns_duplicate(seen->features, seen->count * loader->extractor->sizes.mask2former.width,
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
        loader->status = see(loader, host, scenes, count);
    loader->count = 0;
    for (int pairs = 0; loader->status == NS_OK && loader->count < count &&
                        (loader->extractor || pairs < ENOUGH_PAIRS);
         loader->count++) {
        ns_view *view = &loader->views[loader->count];
        ns_view_scene(view, &scenes[loader->count], loader->kind, loader->hidden);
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
