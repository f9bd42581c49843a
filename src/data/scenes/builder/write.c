#include "data/scenes/builder/write.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "core/memory.h"
#include "data/scenes/box_matching.h"
#include "data/scenes/store_file.h"

/* The items of image i are items[starts[i]..starts[i + 1]), in their files' order. */
typedef struct {
    int32_t *starts, *items;
} by_image;

/* The annotated or the detected entities of the scene that is being written. */
typedef struct {
    int count, cut;
    ns_entity *list;                  /* [count + cut] */
    int32_t origins[NS_MAX_ENTITIES]; /* in the builder */
    float *features;
} entity_set;

typedef struct {
    ns_scene_builder *builder;
    by_image entities, detections, regions, relations;
    int32_t *places; /* [annotated entities] in their scenes' lists, or −1 */
    const ns_raw_image *image;
    entity_set annotated, detected;
    int relation_count, lost_count;
    ns_relation *scene_relations;
} scene_writer;

typedef struct {
    double priority;
    int32_t item;
} candidate;

static int32_t image_of_annotation(const ns_scene_builder *builder, int32_t i)
{
    return builder->annotated.list[i].entity.category < 0 ? -1 : builder->annotated.list[i].image;
}

static int32_t image_unless_skipped(const ns_scene_builder *builder, const ns_raw_entity *own,
                                    ns_box_set set)
{
    return own->entity.category < 0 || builder->images[own->image].misscaled[set] ? -1 : own->image;
}

static int32_t image_of_detection(const ns_scene_builder *builder, int32_t i)
{
    return image_unless_skipped(builder, &builder->detected.list[i], NS_DETECTED_BOXES);
}

static int32_t image_of_region(const ns_scene_builder *builder, int32_t i)
{
    return image_unless_skipped(builder, &builder->regions.list[i], NS_REGION_BOXES);
}

static int32_t image_of_relation(const ns_scene_builder *builder, int32_t i)
{
    return builder->relations[i].image;
}

/* A counting sort that leaves out the items of image −1. */
static by_image group(const ns_scene_builder *builder, int32_t count,
                      int32_t (*image_of)(const ns_scene_builder *, int32_t))
{
    by_image g = {NS_NEW(int32_t, builder->image_count + 2), NS_NEW(int32_t, count)};
    for (int32_t i = 0; i < count; i++) {
        if (image_of(builder, i) >= 0)
            g.starts[image_of(builder, i) + 2]++;
    }
    for (int32_t i = 2; i < builder->image_count + 2; i++)
        g.starts[i] += g.starts[i - 1];
    for (int32_t i = 0; i < count; i++) {
        if (image_of(builder, i) >= 0)
            g.items[g.starts[image_of(builder, i) + 1]++] = i;
    }
    return g;
}

static int by_item(const void *first, const void *second)
{
    return ((const candidate *)first)->item - ((const candidate *)second)->item;
}

static int by_falling_priority(const void *first, const void *second)
{
    const candidate *a = first, *b = second;
    return a->priority != b->priority ? (a->priority < b->priority ? 1 : -1) : by_item(a, b);
}

static int by_triplet(const void *first, const void *second)
{
    const ns_relation *a = first, *b = second;
    return a->subject != b->subject ? a->subject - b->subject
           : a->object != b->object ? a->object - b->object
                                    : a->predicate - b->predicate;
}

static const char *class_name(const ns_scene_builder *builder, const ns_entity *entity)
{
    return entity->category < 0 ? "?" : builder->classes.names.texts[entity->category];
}

static void note_entity(ns_scene_builder *builder, ns_diagnostic kind, const ns_entity *entity)
{
    const float *box = entity->box;
    ns_scene_builder_note(builder, kind, "%s from (%g, %g) to (%g, %g)",
                          class_name(builder, entity), box[0], box[1], box[2], box[3]);
}

/* The relation is between entities of the builder. */
static void note_relation(ns_scene_builder *builder, ns_diagnostic kind,
                          const ns_relation *relation)
{
    ns_scene_builder_note(builder, kind, "%s(%s, %s)",
                          builder->predicates.names.texts[relation->predicate],
                          class_name(builder, &builder->annotated.list[relation->subject].entity),
                          class_name(builder, &builder->annotated.list[relation->object].entity));
}

/* Returns whether the box reached outside. */
static bool clip_box(float box[4], const ns_raw_image *image, bool to_last_pixel)
{
    bool changed = false;
    for (int i = 0; i < 4; i++) {
        float given = box[i], side = (float)(i % 2 ? image->height : image->width);
        box[i] = given > 0 ? fminf(given, side - (float)to_last_pixel) : 0;
        changed = changed || given < 0 || given > side;
    }
    return changed;
}

static void choose(scene_writer *w, entity_set *set, const ns_raw_entities *from, int32_t origin)
{
    const ns_entity *given = &from->list[origin].entity;
    ns_entity entity = *given;
    if (clip_box(entity.box, w->image, set == &w->annotated && w->builder->ends_at_last_pixel))
        note_entity(w->builder, NS_FOUND_CLIPPED, given);
    if (entity.box[2] - entity.box[0] < 1 || entity.box[3] - entity.box[1] < 1)
        note_entity(w->builder, NS_FOUND_TINY_BOX, given);
    if (set == &w->annotated && !w->builder->has_masks)
        entity.segment = 0;
    set->origins[set->count] = origin;
    set->list[set->count++] = entity;
}

static void cut_off(scene_writer *w, int32_t origin)
{
    ns_entity entity = w->builder->annotated.list[origin].entity;
    clip_box(entity.box, w->image, w->builder->ends_at_last_pixel);
    w->annotated.list[w->annotated.count + w->annotated.cut++] = entity;
}

/* Otherwise it was noted where it was read, and nothing tells its repeats. */
static bool is_whole(const ns_relation *relation)
{
    return relation->subject >= 0 && relation->object >= 0 && relation->predicate >= 0;
}

/* Leaves the image's distinct relations, still between entities of the builder. */
static void merge_relations(scene_writer *w, int32_t image)
{
    int32_t first = w->relations.starts[image], count = w->relations.starts[image + 1] - first;
    ns_relation *list = w->scene_relations = ns_resize(w->scene_relations, count, sizeof *list);
    for (int32_t i = 0; i < count; i++) {
        const ns_raw_relation *given = &w->builder->relations[w->relations.items[first + i]];
        list[i] = (ns_relation){given->subject, given->object, given->predicate, 1};
    }
    qsort(list, (size_t)count, sizeof *list, by_triplet);
    w->relation_count = 0;
    for (int32_t i = 0; i < count; i++) {
        if (w->relation_count > 0 && is_whole(&list[i]) &&
            by_triplet(&list[w->relation_count - 1], &list[i]) == 0)
            list[w->relation_count - 1].repeats++;
        else
            list[w->relation_count++] = list[i];
    }
}

/* Keeps the entities with most relations to others, in their files' order. */
static void choose_annotated(scene_writer *w, int32_t image)
{
    int32_t first = w->entities.starts[image], count = w->entities.starts[image + 1] - first;
    candidate *all = NS_NEW(candidate, count);
    for (int32_t i = 0; i < count; i++) {
        all[i].item = w->entities.items[first + i];
        w->places[all[i].item] = i;
    }
    for (int i = 0; i < w->relation_count; i++) {
        if (!is_whole(&w->scene_relations[i]))
            continue;
        int32_t subject = w->places[w->scene_relations[i].subject];
        int32_t object = w->places[w->scene_relations[i].object];
        if (subject >= 0 && object >= 0 && subject != object) {
            all[subject].priority++;
            all[object].priority++;
        }
    }
    bool skipped = w->image->misscaled[NS_ANNOTATED_BOXES];
    int most = skipped ? 0 : w->builder->settings->max_entities;
    if (count > most) {
        qsort(all, (size_t)count, sizeof *all, by_falling_priority);
        qsort(all, (size_t)most, sizeof *all, by_item);
    }
    w->annotated.count = w->annotated.cut = 0;
    w->annotated.list = ns_resize(w->annotated.list, count, sizeof(ns_entity));
    for (int32_t i = 0; i < count; i++) {
        w->places[all[i].item] = i;
        if (i < most)
            choose(w, &w->annotated, &w->builder->annotated, all[i].item);
        else
            cut_off(w, all[i].item);
        if (i >= most && !skipped)
            note_entity(w->builder,
                        ns_scene_builder_drop(w->builder, image, NS_FOUND_SURPLUS_ENTITY),
                        &w->builder->annotated.list[all[i].item].entity);
    }
    free(all);
}

static int32_t place_of(const scene_writer *w, int32_t entity)
{
    return entity < 0 ? -1 : w->places[entity];
}

/* Places rise with the builder's numbers, so the order holds. The lost relations go last. */
static void place_relations(scene_writer *w, int32_t image)
{
    ns_scene_builder *builder = w->builder;
    ns_relation *lost = NS_NEW(ns_relation, w->relation_count);
    int kept = w->lost_count = 0;
    for (int i = 0; i < w->relation_count; i++) {
        ns_relation given = w->scene_relations[i];
        ns_relation placed = {place_of(w, given.subject), place_of(w, given.object),
                              given.predicate, given.repeats};
        if (!is_whole(&placed) || NS_MAX(placed.subject, placed.object) >= w->annotated.count) {
            for (int copy = 0; is_whole(&given) && copy < given.repeats; copy++)
                note_relation(builder,
                              ns_scene_builder_drop(builder, image, NS_FOUND_DROPPED_ENDPOINT),
                              &given);
            lost[w->lost_count++] = placed;
            continue;
        }
        for (int copy = 1; copy < given.repeats; copy++)
            note_relation(builder, NS_FOUND_REPEAT, &given);
        if (placed.subject == placed.object)
            note_relation(builder, NS_FOUND_SELF_RELATION, &given);
        w->scene_relations[kept++] = placed;
    }
    memcpy(w->scene_relations + kept, lost, (size_t)w->lost_count * sizeof *lost);
    w->relation_count = kept;
    free(lost);
}

static void choose_detected(scene_writer *w, int32_t image)
{
    const ns_raw_entities *detected = &w->builder->detected;
    int32_t first = w->detections.starts[image], count = w->detections.starts[image + 1] - first;
    candidate *all = NS_NEW(candidate, count);
    for (int32_t i = 0; i < count; i++) {
        int32_t item = w->detections.items[first + i];
        all[i] = (candidate){detected->list[item].entity.score, item};
    }
    qsort(all, (size_t)count, sizeof *all, by_falling_priority);
    w->detected.count = 0;
    for (int32_t i = 0; i < count; i++) {
        if (i < w->builder->settings->max_detections)
            choose(w, &w->detected, detected, all[i].item);
        else
            note_entity(w->builder,
                        ns_scene_builder_drop(w->builder, image, NS_FOUND_SURPLUS_DETECTION),
                        &detected->list[all[i].item].entity);
    }
    if (count == 0 && w->builder->sources[NS_SOURCE_DETECTIONS])
        ns_scene_builder_note(w->builder, NS_FOUND_NO_DETECTIONS, "no detection");
    free(all);
}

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
static feature_place find_annotated_features(const scene_writer *w, int32_t image, int place)
{
    const ns_scene_builder *builder = w->builder;
    feature_place found = features_of(&builder->annotated, w->annotated.origins[place]);
    if (found.row >= 0)
        return found;
    float best = 0;
    for (int32_t i = w->regions.starts[image]; i < w->regions.starts[image + 1]; i++) {
        ns_entity region = builder->regions.list[w->regions.items[i]].entity;
        clip_box(region.box, w->image, false);
        float iou = ns_box_match(region.box, w->annotated.list[place].box);
        if (iou > best) {
            best = iou;
            found = features_of(&builder->regions, w->regions.items[i]);
        }
    }
    for (int d = 0; d < w->detected.count && found.row < 0; d++) {
        if (w->detected.list[d].match == place)
            found = features_of(&builder->detected, w->detected.origins[d]);
    }
    return found;
}

static ns_status fetch_features(ns_scene_builder *builder, entity_set *set, int place,
                                feature_place from, ns_error *err)
{
    float *row = set->features + (int64_t)place * builder->feature_size;
    ssize_t bytes = builder->feature_size * (ssize_t)sizeof *row;
    if (from.row < 0) {
        note_entity(builder, NS_FOUND_NO_FEATURES, &set->list[place]);
        memset(row, 0, (size_t)bytes);
    } else if (from.set->features.file) {
        return ns_npy_read(&from.set->features, from.row, 1, row, err);
    } else if (pread(fileno(builder->spill), row, (size_t)bytes, from.row * bytes) != bytes) {
        return ns_fail(err, NS_FAILED, "cannot read features back from a temporary file: %s",
                       strerror(errno));
    }
    return NS_OK;
}

/* Of both sets, once the detections are matched. */
static ns_status gather_features(scene_writer *w, int32_t image, ns_error *err)
{
    ns_scene_builder *builder = w->builder;
    for (int d = 0; d < w->detected.count; d++)
        NS_TRY(fetch_features(builder, &w->detected, d,
                              features_of(&builder->detected, w->detected.origins[d]), err));
    builder->at.file = w->image->file;
    for (int a = 0; a < w->annotated.count; a++)
        NS_TRY(
            fetch_features(builder, &w->annotated, a, find_annotated_features(w, image, a), err));
    return NS_OK;
}

static ns_status write_scene(scene_writer *w, int32_t number, ns_store_writer *writer,
                             ns_error *err)
{
    ns_scene_builder *builder = w->builder;
    const ns_raw_image *image = w->image = &builder->images[number];
    builder->at = (ns_place){.file = image->file, .image = image->id};
    merge_relations(w, number);
    choose_annotated(w, number);
    place_relations(w, number);
    builder->at.file = builder->sources[NS_SOURCE_DETECTIONS];
    choose_detected(w, number);
    const char *masks = builder->has_masks && image->panoptic[0] ? image->panoptic[0] : "";
    ns_scene scene = {
        .id = image->id,
        .image = image->path ? image->path : "",
        .width = image->width,
        .height = image->height,
        .annotated = {w->annotated.count, w->annotated.list, w->annotated.features, masks},
        .detected = {w->detected.count, w->detected.list, w->detected.features,
                     image->panoptic[1] ? image->panoptic[1] : ""},
        .relation_count = w->relation_count,
        .relations = w->scene_relations,
        .cut_count = w->annotated.cut,
        .lost_count = w->lost_count,
        .dropped = image->dropped};
    ns_match_detections(w->detected.list, w->detected.count, &scene.annotated);
    if (builder->feature_size > 0)
        NS_TRY(gather_features(w, number, err));
    ns_store_add(writer, image->split, &scene);
    return NS_OK;
}

static void free_grouping(by_image *g)
{
    free(g->starts);
    free(g->items);
}

ns_status ns_scene_builder_write(ns_scene_builder *builder, FILE *out, uint64_t key, ns_error *err)
{
    if (fflush(builder->spill) || ferror(builder->spill))
        return ns_fail(err, NS_FAILED, "cannot write features to a temporary file: %s",
                       strerror(errno));
    int64_t feature_count = (int64_t)NS_MAX_ENTITIES * builder->feature_size;
    scene_writer w = {.builder = builder,
                      .entities = group(builder, builder->annotated.count, image_of_annotation),
                      .detections = group(builder, builder->detected.count, image_of_detection),
                      .regions = group(builder, builder->regions.count, image_of_region),
                      .relations = group(builder, builder->relation_count, image_of_relation),
                      .places = NS_NEW(int32_t, builder->annotated.count),
                      .annotated.features = NS_NEW(float, feature_count),
                      .detected.list = NS_NEW(ns_entity, NS_MAX_ENTITIES),
                      .detected.features = NS_NEW(float, feature_count)};
    memset(w.places, -1, (size_t)builder->annotated.count * sizeof *w.places);
    ns_store_writer writer = {.out = out,
                              .key = key,
                              .vocabulary = {ns_text_list_view(&builder->classes.names),
                                             ns_text_list_view(&builder->predicates.names),
                                             ns_text_list_view(&builder->class_ids)},
                              .feature_size = builder->feature_size,
                              .stuff = builder->stuff,
                              .has_detections = builder->sources[NS_SOURCE_DETECTIONS] != NULL,
                              .has_masks = builder->has_masks,
                              .folders = {ns_text_list_view(&builder->folders[0]),
                                          ns_text_list_view(&builder->folders[1])},
                              .image_files = ns_text_list_view(&builder->measured)};
    memcpy(writer.carved, builder->carved, sizeof writer.carved);
    ns_status status = NS_OK;
    for (int32_t image = 0; image < builder->image_count && status == NS_OK; image++)
        status = write_scene(&w, image, &writer, err);
    ns_store_end(&writer, builder->diagnostics);
    free_grouping(&w.entities);
    free_grouping(&w.detections);
    free_grouping(&w.regions);
    free_grouping(&w.relations);
    free(w.places);
    free(w.annotated.list);
    free(w.detected.list);
    free(w.annotated.features);
    free(w.detected.features);
    free(w.scene_relations);
    return status;
}
