/* Finds the features of a scene's entities. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "data/scenes/box_matching.h"
#include "data/scenes/builder/writer.h"

/* Where an entity's features are. */
typedef struct {
    const ns_raw_entities *set;
    int32_t row; /* −1: it has none */
} feature_place;

static feature_place features_of(const ns_raw_entities *set, int32_t origin)
{
    return (feature_place){set, set->list[origin].features};
}

/* Its own, or else those of the region that overlaps it most, or else those of its detection. */
static feature_place find_annotated_features(const ns_scene_writer *b, int32_t image, int place)
{
    const ns_scene_builder *builder = b->builder;
    feature_place found = features_of(&builder->annotated, b->annotated.origins[place]);
    if (found.row >= 0)
        return found;
    float best = 0;
    for (int32_t i = b->regions.starts[image]; i < b->regions.starts[image + 1]; i++) {
        ns_entity region = builder->regions.list[b->regions.items[i]].entity;
        ns_clip_box(region.box, b->image, false);
        float iou = ns_box_match(region.box, b->annotated.list[place].box);
        if (iou > best) {
            best = iou;
            found = features_of(&builder->regions, b->regions.items[i]);
        }
    }
    for (int d = 0; d < b->detected.count && found.row < 0; d++) {
        if (b->detected.list[d].match == place)
            found = features_of(&builder->detected, b->detected.origins[d]);
    }
    return found;
}

static ns_status fetch_features(ns_scene_builder *builder, ns_chosen_set *set, int place,
                                feature_place from, ns_error *err)
{
    float *row = set->features + (int64_t)place * builder->feature_size;
    ssize_t bytes = builder->feature_size * (ssize_t)sizeof *row;
    if (from.row < 0) {
        ns_note_entity(builder, NS_FOUND_NO_FEATURES, &set->list[place]);
        memset(row, 0, (size_t)bytes);
    } else if (from.set->features.file) {
        return ns_npy_read(&from.set->features, from.row, 1, row, err);
    } else if (pread(fileno(builder->spill), row, (size_t)bytes, from.row * bytes) != bytes) {
        return ns_fail(err, NS_FAILED, "cannot read features back from a temporary file: %s",
                       strerror(errno));
    }
    return NS_OK;
}

ns_status ns_gather_features(ns_scene_writer *b, int32_t image, ns_error *err)
{
    ns_scene_builder *builder = b->builder;
    for (int d = 0; d < b->detected.count; d++)
        NS_TRY(fetch_features(builder, &b->detected, d,
                              features_of(&builder->detected, b->detected.origins[d]), err));
    builder->at.file = b->image->file;
    for (int a = 0; a < b->annotated.count; a++)
        NS_TRY(
            fetch_features(builder, &b->annotated, a, find_annotated_features(b, image, a), err));
    return NS_OK;
}
