#include "data/scenes/scenes.h"

#include <inttypes.h>
#include <string.h>

#include "core/log.h"
#include "core/memory.h"
#include "data/scenes/store.h"
#include "io/images/png.h"

void ns_scenes_free(ns_scenes *scenes)
{
    struct ns_scene_store *store = scenes->store;
    if (store) {
        ns_mapping_close(&store->file);
        for (int split = 0; split < NS_SCENE_SPLITS; split++) {
            free(store->own_offsets[split]);
            free(scenes->contents[split]);
        }
        free(store->cache);
        free(store->texts);
        ns_diagnostics_free(&store->diagnostics);
        free(store);
    }
    *scenes = (ns_scenes){0};
}

static const void *next_array(const char **at, int64_t count, size_t size)
{
    const void *array = *at;
    *at += (size_t)count * size;
    return array;
}

static const char *next_text(const char **at)
{
    return next_array(at, 1, strlen(*at) + 1);
}

static ns_entities next_entities(const char **at, int count, int cut, int feature_size)
{
    ns_entities entities = {.count = count, .list = next_array(at, count + cut, sizeof(ns_entity))};
    entities.features = next_array(at, (int64_t)count * feature_size, sizeof(float));
    return entities;
}

ns_scene ns_scene_at(const ns_scenes *scenes, ns_split_id split, int64_t index)
{
    const char *at = scenes->store->file.bytes + scenes->store->offsets[split][index];
    const ns_stored_header *header = next_array(&at, 1, sizeof *header);
    const ns_stored_losses *losses = next_array(&at, 1, sizeof *losses);
    ns_scene scene = {.width = header->width,
                      .height = header->height,
                      .relation_count = header->relations,
                      .cut_count = losses->cut,
                      .lost_count = losses->lost,
                      .dropped = losses->dropped};
    scene.annotated = next_entities(&at, header->annotated, losses->cut, scenes->feature_size);
    scene.detected = next_entities(&at, header->detected, 0, scenes->feature_size);
    scene.relations = next_array(&at, header->relations + losses->lost, sizeof(ns_relation));
    if (scenes->has_evidence)
        scene.evidence = next_array(&at, (int64_t)header->annotated * header->annotated,
                                    scenes->vocabulary.predicates.count * sizeof(float));
    scene.id = next_text(&at);
    scene.image = next_text(&at);
    scene.annotated.panoptic = next_text(&at);
    scene.detected.panoptic = next_text(&at);
    ns_mapping_touch(&scenes->store->file, (size_t)(at - (const char *)header));
    return scene;
}

static int32_t place_of(const ns_entities *entities, int32_t segment)
{
    for (int i = 0; i < entities->count && segment != 0; i++) {
        if (entities->list[i].segment == segment)
            return i;
    }
    return -1;
}

ns_status ns_entities_mask(const ns_entities *entities, int width, int height, int32_t **places,
                           ns_error *err)
{
    *places = NULL;
    ns_id_map map = {width, height, NULL};
    if (entities->segments)
        map.ids = ns_duplicate(entities->segments, (int64_t)width * height, sizeof *map.ids);
    else if (*entities->panoptic)
        NS_TRY(ns_png_read_ids(&map, entities->panoptic, err));
    else
        return ns_fail(err, NS_BAD_INPUT, "these entities have no masks");
    if (map.width != width || map.height != height) {
        free(map.ids);
        return ns_fail(err, NS_BAD_INPUT, "%s: is %d x %d, but its image is %d x %d",
                       entities->panoptic, map.width, map.height, width, height);
    }
    /* Ids come in runs, so few pixels need a search. */
    int32_t segment = 0, place = -1;
    for (int64_t i = 0; i < (int64_t)width * height; i++) {
        if (map.ids[i] != segment) {
            segment = map.ids[i];
            place = place_of(entities, segment);
        }
        map.ids[i] = place;
    }
    *places = map.ids;
    return NS_OK;
}

static void check_mask(ns_diagnostics *diagnostics, const ns_scene *scene,
                       const ns_entities *entities, ns_diagnostic when_absent)
{
    if (!*entities->panoptic)
        return;
    int32_t *places;
    ns_error err;
    ns_place at = {.image = scene->id};
    if (ns_entities_mask(entities, scene->width, scene->height, &places, &err) != NS_OK) {
        ns_diagnostics_add(diagnostics, NS_FAULT_MASK, &at, "%s", err.message);
        return;
    }
    bool seen[1 + NS_MAX_ENTITIES] = {false};
    for (int64_t i = 0; i < (int64_t)scene->width * scene->height; i++)
        seen[1 + places[i]] = true;
    free(places);
    at.file = entities->panoptic;
    for (int i = 0; i < entities->count; i++) {
        if (!seen[1 + i])
            ns_diagnostics_add(diagnostics, when_absent, &at, "segment %d has no pixel of its own",
                               entities->list[i].segment);
    }
}

ns_status ns_scenes_check_masks(ns_scenes *scenes, ns_error *err)
{
    ns_diagnostics *diagnostics = &scenes->store->diagnostics;
    for (int split = 0; split < NS_SCENE_SPLITS; split++) {
        for (int64_t i = 0; i < scenes->counts[split]; i++) {
            ns_scene scene = ns_scene_at(scenes, split, i);
            if (*scene.annotated.panoptic || *scene.detected.panoptic)
                ns_log_progress("checking masks: %s image %" PRId64 " of %" PRId64,
                                ns_split_names[split], i + 1, scenes->counts[split]);
            check_mask(diagnostics, &scene, &scene.annotated, NS_FAULT_MASK);
            check_mask(diagnostics, &scene, &scene.detected, NS_FOUND_EMPTY_MASK);
        }
    }
    ns_log_open(ns_log_open(NS_LOG_SILENT)); /* takes the line of progress away */
    return ns_diagnostics_check(diagnostics, err);
}
