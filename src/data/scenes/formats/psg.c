/* Panoptic Scene Graphs: one file of names, test ids and records, with masks in COCO's PNGs. */
#include "core/memory.h"
#include "data/scenes/formats/format.h"

#define CORNERS 0 /* the bbox_mode of x1, y1, x2, y2 */
#define XYWH 1

typedef struct {
    ns_scene_builder *builder;
    char *images, *masks;
    ns_text_map segments; /* by image and id */
} reader;

static ns_scene_builder *move_to(reader *r, const char *list, int64_t index)
{
    r->builder->at = (ns_place){.file = r->builder->at.file, .list = list, .index = index};
    return r->builder;
}

static ns_status read_thing(void *owner, const ns_json_value *name, int64_t index, ns_error *err)
{
    ns_scene_builder *builder = move_to(owner, "thing_classes", index);
    return ns_scene_builder_add_json_name(builder, &builder->classes, name, err);
}

static ns_status read_stuff(void *owner, const ns_json_value *name, int64_t index, ns_error *err)
{
    ns_scene_builder *builder = move_to(owner, "stuff_classes", index);
    builder->stuff++;
    return ns_scene_builder_add_json_name(builder, &builder->classes, name, err);
}

static ns_status read_predicate(void *owner, const ns_json_value *name, int64_t index,
                                ns_error *err)
{
    ns_scene_builder *builder = move_to(owner, "predicate_classes", index);
    return ns_scene_builder_add_json_name(builder, &builder->predicates, name, err);
}

static const float *read_box(ns_scene_builder *builder, const ns_json_value *annotation,
                             float box[4])
{
    const ns_json_value *mode = ns_json_member(annotation, "bbox_mode");
    int number = mode ? ns_scene_builder_whole(builder, mode, "bbox_mode") : CORNERS;
    if (number == CORNERS)
        return ns_scene_builder_bbox(builder, annotation, box);
    if (number == XYWH)
        return ns_scene_builder_xywh(builder, annotation, box);
    if (number >= 0)
        ns_scene_builder_note(builder, NS_FAULT_FIELD, "bbox_mode is %s; expected 0 or 1",
                              mode->text);
    return NULL;
}

static void read_entity(reader *r, int32_t image, int place, const ns_json_value *segment,
                        const ns_json_value *annotation)
{
    ns_scene_builder *builder = r->builder;
    int category = -1;
    int32_t id = 0;
    bool crowd = false;
    if (ns_scene_builder_enter(builder, "segments_info", place, segment)) {
        const ns_json_value *given = ns_json_member(segment, "id");
        id = ns_scene_builder_whole(builder, given, "id");
        if (id >= 0 && ++*ns_text_slot(&r->segments, image, given->text) > 0)
            ns_scene_builder_note(builder, NS_FAULT_DUPLICATE, "another segment has the id %d", id);
        category = ns_scene_builder_category(builder, ns_json_member(segment, "category_id"),
                                             "category_id", &builder->classes);
        crowd = ns_scene_builder_crowd(builder, segment);
    }
    float room[4];
    const float *box = NULL;
    if (ns_scene_builder_enter(builder, "annotations", place, annotation)) {
        box = read_box(builder, annotation, room);
        const ns_json_value *same = ns_json_member(annotation, "category_id");
        int again = same ? ns_scene_builder_whole(builder, same, "category_id") : -1;
        if (again >= 0 && category >= 0 && again != category)
            ns_scene_builder_note(builder, NS_FAULT_CATEGORY,
                                  "category_id is %s, but %d in segments_info", same->text,
                                  category);
    }
    int32_t entity =
        ns_scene_builder_add_entity(builder, &builder->annotated, image, box, category);
    builder->annotated.list[entity].entity.segment = id;
    builder->annotated.list[entity].entity.crowd = crowd;
}

/* The image's entities are those from `first` on. */
static void read_relation(ns_scene_builder *builder, const ns_json_value *triplet, int32_t image,
                          int32_t first)
{
    if (triplet->type != NS_JSON_ARRAY || triplet->count != 3) {
        ns_scene_builder_note(builder, NS_FAULT_FIELD, "expected [subject, object, predicate]");
        return;
    }
    int32_t subject = ns_scene_builder_whole(builder, triplet->first, "the subject");
    int32_t object = ns_scene_builder_whole(builder, triplet->first->next, "the object");
    int predicate = ns_scene_builder_category(builder, triplet->first->next->next, "the predicate",
                                              &builder->predicates);
    int32_t count = builder->annotated.count - first;
    if (NS_MAX(subject, object) >= count)
        ns_scene_builder_note(builder, ns_scene_builder_dangling(builder, image, NS_FOUND_DANGLING),
                              "names segment %d, from 0, of %d", NS_MAX(subject, object), count);
    if (subject >= 0 && object >= 0)
        ns_scene_builder_add_relation(
            builder, (ns_raw_relation){image, subject < count ? first + subject : -1,
                                       object < count ? first + object : -1, predicate});
}

static char *read_path(ns_scene_builder *builder, const ns_json_value *record, const char *key,
                       const char *folder)
{
    const ns_json_value *name = ns_scene_builder_option(builder, record, key, NS_JSON_TEXT);
    return name && *name->text ? ns_path_under(folder, name->text) : NULL;
}

static ns_status read_record(void *owner, const ns_json_value *record, int64_t index,
                             ns_error *err NS_UNUSED)
{
    reader *r = owner;
    ns_scene_builder *builder = move_to(r, "data", index);
    if (!ns_scene_builder_enter(builder, "data", index, record))
        return NS_OK;
    const char *id = builder->at.image = ns_scene_builder_id(builder, record, "image_id");
    int32_t image = id ? ns_scene_builder_add_image(builder, id, NS_TRAIN) : -1;
    if (image < 0)
        return NS_OK;
    builder->at.list = NULL;
    ns_scene_builder_size(builder, record, &builder->images[image]);
    builder->images[image].path = read_path(builder, record, "file_name", r->images);
    builder->images[image].panoptic[0] = read_path(builder, record, "pan_seg_file_name", r->masks);
    const ns_json_value *segments =
        ns_scene_builder_field(builder, record, "segments_info", NS_JSON_ARRAY);
    const ns_json_value *boxes =
        ns_scene_builder_field(builder, record, "annotations", NS_JSON_ARRAY);
    const ns_json_value *relations =
        ns_scene_builder_option(builder, record, "relations", NS_JSON_ARRAY);
    if (!segments || !boxes)
        return NS_OK;
    if (segments->count != boxes->count) {
        ns_scene_builder_note(builder, NS_FAULT_FIELD,
                              "segments_info has %d entries, but annotations has %d",
                              segments->count, boxes->count);
        return NS_OK;
    }
    int32_t first = builder->annotated.count;
    const ns_json_value *annotation = boxes->first;
    NS_JSON_EACH(segment, segments)
    {
        read_entity(r, image, builder->annotated.count - first, segment, annotation);
        annotation = annotation->next;
    }
    ns_text_map_free(&r->segments);
    builder->at.list = "relations";
    builder->at.index = 0;
    NS_JSON_EACH(triplet, relations)
    {
        read_relation(builder, triplet, image, first);
        builder->at.index++;
    }
    return NS_OK;
}

static ns_status read_test_id(void *owner, const ns_json_value *id, int64_t index,
                              ns_error *err NS_UNUSED)
{
    ns_scene_builder *builder = move_to(owner, "test_image_ids", index);
    int32_t image = id->text ? ns_scene_builder_find_image(builder, id->text) : -1;
    if (!id->text)
        ns_scene_builder_note(builder, NS_FAULT_FIELD, "expected an id, as a string or a number");
    else if (image < 0)
        ns_scene_builder_note(builder,
                              ns_scene_builder_dangling(builder, -1, NS_FOUND_UNKNOWN_IMAGE),
                              "no record has the image_id %s", id->text);
    else
        builder->images[image].split = NS_TEST;
    return NS_OK;
}

/* Paths in the records are relative to the COCO root, which OpenPSG keeps beside its own folder. */
static char *find_root(ns_scene_builder *builder)
{
    const char *given = builder->settings->images;
    if (*given)
        return ns_format("%s", given);
    char *home = ns_scene_builder_home(builder, NS_SOURCE_ANNOTATIONS);
    char *root =
        ns_scene_builder_find_folder(builder, home, (const char *[]){"coco", "../coco", NULL});
    free(home);
    return root;
}

static ns_status read_psg(ns_scene_builder *builder, ns_error *err)
{
    static const ns_json_section sections[] = {
        {"thing_classes", NS_JSON_ARRAY, true, read_thing},
        {"stuff_classes", NS_JSON_ARRAY, false, read_stuff},
        {"predicate_classes", NS_JSON_ARRAY, true, read_predicate},
        {"data", NS_JSON_ARRAY, true, read_record},
        {"test_image_ids", NS_JSON_ARRAY, false, read_test_id},
        {0},
    };
    reader r = {.builder = builder, .images = find_root(builder)};
    const char *masks = builder->settings->panoptic;
    r.masks = ns_format("%s", *masks ? masks : r.images);
    builder->at.file = builder->sources[NS_SOURCE_ANNOTATIONS];
    ns_status status = ns_json_sections(builder->at.file, sections, &r, err);
    ns_scene_builder_number_classes(builder, 0);
    free(r.images);
    free(r.masks);
    return status;
}

const ns_scene_format ns_psg_format = {
    read_psg,
    {[NS_SOURCE_ANNOTATIONS] = NS_REQUIRED("psg.json", "psg/psg.json", "psg_train_val.json")},
};
