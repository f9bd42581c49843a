/* COCO files, for boxes or panoptic masks, with rel_categories and rel_annotations. */
#include <ctype.h>
#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "data/scenes/formats/format.h"

/* The classes or the predicates, as one file numbers them. */
typedef struct {
    const char *list;
    ns_raw_names *names;
    ns_text_map numbers; /* by id: the place in `given` */
    ns_text_map seen;    /* names */
    ns_text_list given;
} numbering;

typedef struct {
    ns_scene_builder *builder;
    ns_split_id split;
    char *masks;
    numbering classes, predicates; /* a file without its own goes by the last one's */
    ns_text_map images;            /* by this file's ids */
    ns_text_map entities;          /* by image and id */
} reader;

static void free_numbering(numbering *n)
{
    ns_text_map_free(&n->numbers);
    ns_text_map_free(&n->seen);
    ns_text_list_free(&n->given);
}

static bool enter(ns_scene_builder *builder, const char *list, int64_t index,
                  const ns_json_value *record)
{
    builder->at.image = NULL;
    return ns_scene_builder_enter(builder, list, index, record);
}

/* One slot for the names that differ only in ASCII case, spaces, hyphens and underscores. */
static int32_t *slot_of_spellings(ns_raw_names *names, const char *name)
{
    char *plain = ns_format("%s", name), *end = plain;
    for (; *name; name++) {
        if (!isspace((unsigned char)*name) && *name != '-' && *name != '_')
            *end++ = (char)tolower((unsigned char)*name);
    }
    *end = '\0';
    int32_t *slot = ns_text_slot(&names->numbers, 1, plain);
    free(plain);
    return slot;
}

static ns_status read_category(ns_scene_builder *builder, numbering *n, const ns_json_value *record,
                               int64_t index, ns_error *err)
{
    if (index == 0)
        free_numbering(n);
    if (!enter(builder, n->list, index, record))
        return NS_OK;
    const char *id = ns_scene_builder_id(builder, record, "id");
    const ns_json_value *name = ns_scene_builder_field(builder, record, "name", NS_JSON_TEXT);
    if (!id || !name)
        return NS_OK;
    int32_t *number = ns_text_slot(&n->numbers, 0, id);
    if (*number >= 0)
        ns_scene_builder_note(builder, NS_FAULT_DUPLICATE, "the id %s is given twice", id);
    else if (++*ns_text_slot(&n->seen, 0, name->text) > 0)
        ns_scene_builder_note(builder, NS_FAULT_DUPLICATE, "the name \"%s\" is given twice",
                              name->text);
    *number = ns_text_list_add(&n->given, name->text);
    if (builder->new_scenes || *ns_text_slot(&n->names->numbers, 0, name->text) >= 0)
        return NS_OK;
    int32_t *alike = slot_of_spellings(n->names, name->text);
    if (builder->at.file == builder->sources[NS_SOURCE_TRAIN])
        *alike = n->names->names.count;
    else if (*alike >= 0 && !builder->settings->skip_dangling)
        ns_scene_builder_note(builder, NS_FAULT_DANGLING,
                              "\"%s\" is spelt \"%s\" in the training file", name->text,
                              n->names->names.texts[*alike]);
    else
        ns_scene_builder_note(builder, NS_FOUND_NEW_NAME, "\"%s\"", name->text);
    if (n->names == &builder->classes)
        ns_text_list_add(&builder->class_ids, id);
    return ns_scene_builder_add_name(builder, n->names, name->text, err);
}

static ns_status read_class(void *owner, const ns_json_value *record, int64_t index, ns_error *err)
{
    reader *r = owner;
    return read_category(r->builder, &r->classes, record, index, err);
}

static ns_status read_predicate(void *owner, const ns_json_value *record, int64_t index,
                                ns_error *err)
{
    reader *r = owner;
    return read_category(r->builder, &r->predicates, record, index, err);
}

/* The number in the vocabulary, or −1. */
static int look_up(ns_scene_builder *builder, numbering *n, const ns_json_value *record,
                   const char *key, int32_t image, ns_diagnostic outside)
{
    const char *id = ns_scene_builder_id(builder, record, key);
    int32_t place = id ? *ns_text_slot(&n->numbers, 0, id) : -1;
    if (place < 0) {
        if (id)
            ns_scene_builder_note(builder, NS_FAULT_CATEGORY, "%s %s is not among the %s", key, id,
                                  n->list);
        return -1;
    }
    int number = *ns_text_slot(&n->names->numbers, 0, n->given.texts[place]);
    if (number < 0)
        ns_scene_builder_note(builder, ns_scene_builder_drop(builder, image, outside), "%s",
                              n->given.texts[place]);
    return number;
}

/* Exports often number the images of each split from the start. Then both go by SPLIT/ID. */
static int32_t add_image(reader *r, const char *id)
{
    ns_scene_builder *builder = r->builder;
    int32_t other = ns_scene_builder_find_image(builder, id);
    if (other < 0 || builder->images[other].split == r->split)
        return ns_scene_builder_add_image(builder, id, r->split);
    char *own = ns_format("%s/%s", ns_split_names[r->split], id);
    char *others = ns_format("%s/%s", ns_split_names[builder->images[other].split], id);
    ns_scene_builder_note(builder, NS_FOUND_SHARED_ID, "now %s, as %s has this id too", own,
                          builder->images[other].file);
    builder->images[other].shares_id = true;
    *ns_text_slot(&builder->image_numbers, 0, others) = other;
    int32_t image = ns_scene_builder_add_image(builder, own, r->split);
    free(own);
    free(others);
    return image;
}

static ns_status read_image(void *owner, const ns_json_value *record, int64_t index,
                            ns_error *err NS_UNUSED)
{
    reader *r = owner;
    ns_scene_builder *builder = r->builder;
    if (!enter(builder, "images", index, record))
        return NS_OK;
    const char *id = builder->at.image = ns_scene_builder_id(builder, record, "id");
    int32_t image = id ? add_image(r, id) : -1;
    if (image < 0)
        return NS_OK;
    *ns_text_slot(&r->images, 0, id) = image;
    ns_scene_builder_size(builder, record, &builder->images[image]);
    const ns_json_value *name = ns_scene_builder_option(builder, record, "file_name", NS_JSON_TEXT);
    const char *folder = builder->new_scenes ? "" : builder->settings->images;
    if (name && *name->text)
        builder->images[image].path = *folder ? ns_path_under(folder, name->text)
                                              : ns_path_beside(builder->at.file, name->text);
    return NS_OK;
}

/* The image that a record belongs to, or −1. */
static int32_t enter_image(reader *r, const char *list, int64_t index, const ns_json_value *record)
{
    ns_scene_builder *builder = r->builder;
    if (!enter(builder, list, index, record))
        return -1;
    const char *id = builder->at.image = ns_scene_builder_id(builder, record, "image_id");
    int32_t image = id ? *ns_text_slot(&r->images, 0, id) : -1;
    if (id && image < 0)
        ns_scene_builder_note(builder,
                              ns_scene_builder_dangling(builder, -1, NS_FOUND_UNKNOWN_IMAGE),
                              "it is not among the images");
    return image;
}

static void read_entity(reader *r, int32_t image, const ns_json_value *record, bool segment)
{
    ns_scene_builder *builder = r->builder;
    float box[4];
    int category =
        look_up(builder, &r->classes, record, "category_id", image, NS_FOUND_UNKNOWN_CLASS);
    int32_t number = ns_scene_builder_add_entity(
        builder, &builder->annotated, image, ns_scene_builder_xywh(builder, record, box), category);
    ns_raw_entity *entity = &builder->annotated.list[number];
    entity->entity.crowd = ns_scene_builder_crowd(builder, record);
    entity->features = ns_scene_builder_features(builder, record);
    const ns_json_value *given = ns_json_member(record, "id");
    if (segment && (entity->entity.segment = ns_scene_builder_whole(builder, given, "id")) < 0)
        return;
    const char *id = given ? ns_scene_builder_id(builder, record, "id") : NULL;
    if (!id)
        return;
    int32_t *slot = ns_text_slot(&r->entities, image, id);
    if (*slot >= 0)
        ns_scene_builder_note(builder, NS_FAULT_DUPLICATE,
                              "another entity of this image has the id %s", id);
    *slot = number;
}

static ns_status read_annotation(void *owner, const ns_json_value *record, int64_t index,
                                 ns_error *err NS_UNUSED)
{
    reader *r = owner;
    ns_scene_builder *builder = r->builder;
    int32_t image = enter_image(r, "annotations", index, record);
    if (image < 0)
        return NS_OK;
    if (!ns_json_member(record, "segments_info")) {
        read_entity(r, image, record, false);
        return NS_OK;
    }
    const ns_json_value *segments =
        ns_scene_builder_field(builder, record, "segments_info", NS_JSON_ARRAY);
    const ns_json_value *name = ns_scene_builder_field(builder, record, "file_name", NS_JSON_TEXT);
    if (builder->images[image].panoptic[0])
        ns_scene_builder_note(builder, NS_FAULT_DUPLICATE,
                              "a second panoptic annotation of this image");
    else if (name)
        builder->images[image].panoptic[0] = ns_path_under(r->masks, name->text);
    int64_t place = 0;
    NS_JSON_EACH(segment, segments)
    {
        if (ns_scene_builder_enter(builder, "segments_info", place++, segment))
            read_entity(r, image, segment, true);
    }
    return NS_OK;
}

static ns_status read_relation(void *owner, const ns_json_value *record, int64_t index,
                               ns_error *err NS_UNUSED)
{
    reader *r = owner;
    ns_scene_builder *builder = r->builder;
    int32_t image = enter_image(r, "rel_annotations", index, record);
    if (image < 0)
        return NS_OK;
    const char *subject_id = ns_scene_builder_id(builder, record, "subject_id");
    const char *object_id = ns_scene_builder_id(builder, record, "object_id");
    int predicate =
        look_up(builder, &r->predicates, record, "predicate_id", image, NS_FOUND_UNKNOWN_PREDICATE);
    if (!subject_id || !object_id)
        return NS_OK;
    int32_t subject = *ns_text_slot(&r->entities, image, subject_id);
    int32_t object = *ns_text_slot(&r->entities, image, object_id);
    ns_scene_builder_add_relation(builder, (ns_raw_relation){image, subject, object, predicate});
    if (subject < 0 || object < 0)
        ns_scene_builder_note(builder, ns_scene_builder_dangling(builder, image, NS_FOUND_DANGLING),
                              "%s %s is no annotation of this image",
                              subject < 0 ? "subject_id" : "object_id",
                              subject < 0 ? subject_id : object_id);
    return NS_OK;
}

/* COCO keeps the PNGs of NAME.json in the folder NAME. */
static char *mask_folder(const ns_scene_builder *builder, const char *path)
{
    const char *given = builder->new_scenes ? "" : builder->settings->panoptic;
    const char *dot = strrchr(strrchr(path, '/'), '.');
    return *given ? ns_format("%s", given)
                  : ns_format("%.*s", (int)(dot ? (size_t)(dot - path) : strlen(path)), path);
}

static ns_status read_file(reader *r, const char *path, bool first, ns_error *err)
{
    const ns_json_section sections[] = {
        {"categories", NS_JSON_ARRAY, first, read_class},
        {"rel_categories", NS_JSON_ARRAY, first && !r->builder->new_scenes, read_predicate},
        {"images", NS_JSON_ARRAY, true, read_image},
        {"annotations", NS_JSON_ARRAY, first, read_annotation},
        {"rel_annotations", NS_JSON_ARRAY, false, read_relation},
        {0},
    };
    r->builder->at = (ns_place){.file = path};
    r->masks = mask_folder(r->builder, path);
    ns_status status = ns_json_sections(path, sections, r, err);
    free(r->masks);
    ns_text_map_free(&r->images);
    ns_text_map_free(&r->entities);
    return status;
}

static ns_status read_coco(ns_scene_builder *builder, ns_error *err)
{
    reader r = {.builder = builder,
                .classes = {.list = "categories", .names = &builder->classes},
                .predicates = {.list = "rel_categories", .names = &builder->predicates}};
    ns_status status = NS_OK;
    for (int split = 0, files = 0; split < NS_SCENE_SPLITS && status == NS_OK; split++) {
        r.split = split;
        if (builder->sources[split])
            status = read_file(&r, builder->sources[split], files++ == 0, err);
    }
    free_numbering(&r.classes);
    free_numbering(&r.predicates);
    return status;
}

const ns_scene_format ns_coco_format = {
    read_coco,
    {
        [NS_SOURCE_TRAIN] =
            NS_REQUIRED("train.json", "train/_annotations.coco.json", "annotations.json"),
        [NS_SOURCE_VALIDATION] =
            NS_OPTIONAL("validation.json", "val.json", "val/_annotations.coco.json",
                        "valid/_annotations.coco.json"),
        [NS_SOURCE_TEST] = NS_OPTIONAL("test.json", "test/_annotations.coco.json"),
    },
};
