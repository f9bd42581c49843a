#include "neurorule/eval/scene_loader.h"

#include "core/memory.h"
#include "neurorule/settings.h"

#define ENOUGH_PAIRS 1024

void ns_sightings_free(ns_sightings *sightings)
{
    for (int64_t i = 0; i < sightings->count; i++) {
        free((void *)sightings->entities[i].list);
        free((void *)sightings->entities[i].features);
    }
    free(sightings->entities);
    *sightings = (ns_sightings){0};
}

ns_walk *ns_walk_new(const ns_scene_model *model, const ns_scenes *scenes, ns_split_id split)
{
    ns_walk *walk = NS_NEW(ns_walk, 1);
    walk->scenes = scenes;
    walk->split = split;
    walk->kind = ns_scene_task_of(model->config) == NS_SGDET ? NS_VIEW_DETECTED : NS_VIEW_ANNOTATED;
    walk->eye = model->eye;
    return walk;
}

/* Fills in up to `most` of this rank's scenes from number `first` on, and returns how many. */
static int list_scenes(const ns_walk *walk, const ns_comm *host, int64_t first, int most,
                       ns_scene *scenes)
{
    int count = 0;
    for (int64_t index = first * host->size + host->rank;
         count < most && index < walk->scenes->counts[walk->split]; index += host->size)
        scenes[count++] = ns_scene_at(walk->scenes, walk->split, index);
    return count;
}

static ns_status see(ns_walk *walk, const ns_comm *host, ns_scene *scenes, int count)
{
    ns_sightings *kept = walk->sightings;
    bool known = kept && kept->count >= walk->done + count;
    ns_scene next[NS_MOST_VIEWS];
    if (!known) {
        ns_photo_order order = {next,
                                .count = list_scenes(walk, host, walk->done + count, count, next)};
        NS_TRY(ns_eye_see(walk->eye, scenes, count, order, !walk->hidden.classes, &walk->err));
    }
    for (int i = 0; kept && i < count; i++) {
        ns_entities *seen =
            walk->kind == NS_VIEW_DETECTED ? &scenes[i].detected : &scenes[i].annotated;
        if (known) {
            *seen = kept->entities[walk->done + i];
            continue;
        }
        NS_GROW(kept->entities, kept->count);
        kept->entities[kept->count++] = (ns_entities){
            seen->count, ns_duplicate(seen->list, seen->count, sizeof(ns_entity)),
            ns_duplicate(seen->features, seen->count * walk->eye->sizes.segmenter.width,
                         sizeof(float)),
            .panoptic = ""};
    }
    return NS_OK;
}

bool ns_walk_on(ns_walk *walk, const ns_comm *host)
{
    ns_scene scenes[NS_MOST_VIEWS];
    int count = list_scenes(walk, host, walk->done,
                            walk->eye ? ns_eye_room(walk->eye) : NS_MOST_VIEWS, scenes);
    if (walk->eye && count > 0 && walk->status == NS_OK)
        walk->status = see(walk, host, scenes, count);
    walk->count = 0;
    for (int pairs = 0;
         walk->status == NS_OK && walk->count < count && (walk->eye || pairs < ENOUGH_PAIRS);
         walk->count++) {
        ns_view *view = &walk->views[walk->count];
        ns_view_scene(view, &scenes[walk->count], walk->kind, walk->hidden);
        walk->indices[walk->count] = (int32_t)(walk->done++ * host->size + host->rank);
        pairs += view->count * view->count;
    }
    return walk->count > 0;
}

ns_status ns_walk_end(ns_walk *walk, ns_comm *host, ns_error *err)
{
    ns_status status = walk->status;
    if (status != NS_OK)
        *err = walk->err;
    free(walk);
    return ns_comm_agree(host, status, err);
}
