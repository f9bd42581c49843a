/* COCO files, for boxes or panoptic masks, with rel_categories and rel_annotations. */
#include <ctype.h>
#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "data/scenes/formats/formats.h"

/* The classes or the predicates, as one file numbers them. */
typedef struct {
    const char *list;
    ns_draft_names *names;
    ns_text_map numbers; /* by id: the place in `given` */
    ns_text_map seen;    /* names */
    ns_text_list given;
} numbering;

typedef struct {
    ns_draft *draft;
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

static bool enter(ns_draft *draft, const char *list, int64_t index, const ns_json_value *record)
{
    draft->at.image = NULL;
    return ns_draft_enter(draft, list, index, record);
}

/* One slot for the names that differ only in ASCII case, spaces, hyphens and underscores. */
static int32_t *slot_of_spellings(ns_draft_names *names, const char *name)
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

static ns_status read_category(ns_draft *draft, numbering *n, const ns_json_value *record,
                               int64_t index, ns_error *err)
{
    if (index == 0)
        free_numbering(n);
    if (!enter(draft, n->list, index, record))
        return NS_OK;
    const char *id = ns_draft_id(draft, record, "id");
    const ns_json_value *name = ns_draft_field(draft, record, "name", NS_JSON_TEXT);
    if (!id || !name)
        return NS_OK;
    int32_t *number = ns_text_slot(&n->numbers, 0, id);
    if (*number >= 0)
        ns_draft_note(draft, NS_FAULT_DUPLICATE, "the id %s is given twice", id);
    else if (++*ns_text_slot(&n->seen, 0, name->text) > 0)
        ns_draft_note(draft, NS_FAULT_DUPLICATE, "the name \"%s\" is given twice", name->text);
    *number = ns_text_list_add(&n->given, name->text);
    if (draft->new_scenes || *ns_text_slot(&n->names->numbers, 0, name->text) >= 0)
        return NS_OK;
    int32_t *alike = slot_of_spellings(n->names, name->text);
    if (draft->at.file == draft->sources[NS_SOURCE_TRAIN])
        *alike = n->names->names.count;
    else if (*alike >= 0 && !draft->skips_dangling)
        ns_draft_note(draft, NS_FAULT_DANGLING, "\"%s\" is spelt \"%s\" in the training file",
                      name->text, n->names->names.texts[*alike]);
    else
        ns_draft_note(draft, NS_FOUND_NEW_NAME, "\"%s\"", name->text);
    if (n->names == &draft->classes)
        ns_text_list_add(&draft->class_ids, id);
    return ns_draft_add_name(draft, n->names, name->text, err);
}

static ns_status read_class(void *owner, const ns_json_value *record, int64_t index, ns_error *err)
{
    reader *r = owner;
    return read_category(r->draft, &r->classes, record, index, err);
}

static ns_status read_predicate(void *owner, const ns_json_value *record, int64_t index,
                                ns_error *err)
{
    reader *r = owner;
    return read_category(r->draft, &r->predicates, record, index, err);
}

/* The number in the vocabulary, or −1. */
static int look_up(ns_draft *draft, numbering *n, const ns_json_value *record, const char *key,
                   int32_t image, ns_finding outside)
{
    const char *id = ns_draft_id(draft, record, key);
    int32_t place = id ? *ns_text_slot(&n->numbers, 0, id) : -1;
    if (place < 0) {
        if (id)
            ns_draft_note(draft, NS_FAULT_CATEGORY, "%s %s is not among the %s", key, id, n->list);
        return -1;
    }
    int number = *ns_text_slot(&n->names->numbers, 0, n->given.texts[place]);
    if (number < 0)
        ns_draft_note(draft, ns_draft_drop(draft, image, outside), "%s", n->given.texts[place]);
    return number;
}

/* Exports often number the images of each split from the start. Then both go by SPLIT/ID. */
static int32_t add_image(reader *r, const char *id)
{
    ns_draft *draft = r->draft;
    int32_t other = ns_draft_find_image(draft, id);
    if (other < 0 || draft->images[other].split == r->split)
        return ns_draft_add_image(draft, id, r->split);
    char *own = ns_format("%s/%s", ns_split_names[r->split], id);
    char *others = ns_format("%s/%s", ns_split_names[draft->images[other].split], id);
    ns_draft_note(draft, NS_FOUND_SHARED_ID, "now %s, as %s has this id too", own,
                  draft->images[other].file);
    draft->images[other].shares_id = true;
    *ns_text_slot(&draft->image_numbers, 0, others) = other;
    int32_t image = ns_draft_add_image(draft, own, r->split);
    free(own);
    free(others);
    return image;
}

static ns_status read_image(void *owner, const ns_json_value *record, int64_t index,
                            ns_error *err NS_UNUSED)
{
    reader *r = owner;
    ns_draft *draft = r->draft;
    if (!enter(draft, "images", index, record))
        return NS_OK;
    const char *id = draft->at.image = ns_draft_id(draft, record, "id");
    int32_t image = id ? add_image(r, id) : -1;
    if (image < 0)
        return NS_OK;
    *ns_text_slot(&r->images, 0, id) = image;
    ns_draft_size(draft, record, &draft->images[image]);
    const ns_json_value *name = ns_draft_option(draft, record, "file_name", NS_JSON_TEXT);
    const char *folder = draft->new_scenes ? "" : ns_config_text(draft->config, "data.images");
    if (name && *name->text)
        draft->images[image].picture = *folder ? ns_path_under(folder, name->text)
                                               : ns_path_beside(draft->at.file, name->text);
    return NS_OK;
}

/* The image that a record belongs to, or −1. */
static int32_t enter_image(reader *r, const char *list, int64_t index, const ns_json_value *record)
{
    ns_draft *draft = r->draft;
    if (!enter(draft, list, index, record))
        return -1;
    const char *id = draft->at.image = ns_draft_id(draft, record, "image_id");
    int32_t image = id ? *ns_text_slot(&r->images, 0, id) : -1;
    if (id && image < 0)
        ns_draft_note(draft, ns_draft_dangling(draft, -1, NS_FOUND_UNKNOWN_IMAGE),
                      "it is not among the images");
    return image;
}

static void read_entity(reader *r, int32_t image, const ns_json_value *record, bool segment)
{
    ns_draft *draft = r->draft;
    float box[4];
    int category =
        look_up(draft, &r->classes, record, "category_id", image, NS_FOUND_UNKNOWN_CLASS);
    int32_t number = ns_draft_add_entity(draft, &draft->annotated, image,
                                         ns_draft_xywh(draft, record, box), category);
    ns_draft_entity *entity = &draft->annotated.list[number];
    entity->entity.crowd = ns_draft_crowd(draft, record);
    entity->features = ns_draft_features(draft, record);
    const ns_json_value *given = ns_json_member(record, "id");
    if (segment && (entity->entity.segment = ns_draft_whole(draft, given, "id")) < 0)
        return;
    const char *id = given ? ns_draft_id(draft, record, "id") : NULL;
    if (!id)
        return;
    int32_t *slot = ns_text_slot(&r->entities, image, id);
    if (*slot >= 0)
        ns_draft_note(draft, NS_FAULT_DUPLICATE, "another entity of this image has the id %s", id);
    *slot = number;
}

static ns_status read_annotation(void *owner, const ns_json_value *record, int64_t index,
                                 ns_error *err NS_UNUSED)
{
    reader *r = owner;
    ns_draft *draft = r->draft;
    int32_t image = enter_image(r, "annotations", index, record);
    if (image < 0)
        return NS_OK;
    if (!ns_json_member(record, "segments_info")) {
        read_entity(r, image, record, false);
        return NS_OK;
    }
    const ns_json_value *segments = ns_draft_field(draft, record, "segments_info", NS_JSON_ARRAY);
    const ns_json_value *name = ns_draft_field(draft, record, "file_name", NS_JSON_TEXT);
    if (draft->images[image].panoptic[0])
        ns_draft_note(draft, NS_FAULT_DUPLICATE, "a second panoptic annotation of this image");
    else if (name)
        draft->images[image].panoptic[0] = ns_path_under(r->masks, name->text);
    int64_t place = 0;
    NS_JSON_EACH(segment, segments)
    {
        if (ns_draft_enter(draft, "segments_info", place++, segment))
            read_entity(r, image, segment, true);
    }
    return NS_OK;
}

static ns_status read_relation(void *owner, const ns_json_value *record, int64_t index,
                               ns_error *err NS_UNUSED)
{
    reader *r = owner;
    ns_draft *draft = r->draft;
    int32_t image = enter_image(r, "rel_annotations", index, record);
    if (image < 0)
        return NS_OK;
    const char *subject_id = ns_draft_id(draft, record, "subject_id");
    const char *object_id = ns_draft_id(draft, record, "object_id");
    int predicate =
        look_up(draft, &r->predicates, record, "predicate_id", image, NS_FOUND_UNKNOWN_PREDICATE);
    if (!subject_id || !object_id)
        return NS_OK;
    int32_t subject = *ns_text_slot(&r->entities, image, subject_id);
    int32_t object = *ns_text_slot(&r->entities, image, object_id);
    ns_draft_add_relation(draft, (ns_draft_relation){image, subject, object, predicate});
    if (subject < 0 || object < 0)
        ns_draft_note(draft, ns_draft_dangling(draft, image, NS_FOUND_DANGLING),
                      "%s %s is no annotation of this image",
                      subject < 0 ? "subject_id" : "object_id",
                      subject < 0 ? subject_id : object_id);
    return NS_OK;
}

/* COCO keeps the PNGs of NAME.json in the folder NAME. */
static char *mask_folder(const ns_draft *draft, const char *path)
{
    const char *given = draft->new_scenes ? "" : ns_config_text(draft->config, "data.panoptic");
    const char *dot = strrchr(strrchr(path, '/'), '.');
    return *given ? ns_format("%s", given)
                  : ns_format("%.*s", (int)(dot ? (size_t)(dot - path) : strlen(path)), path);
}

static ns_status read_file(reader *r, const char *path, bool first, ns_error *err)
{
    const ns_json_section sections[] = {
        {"categories", NS_JSON_ARRAY, first, read_class},
        {"rel_categories", NS_JSON_ARRAY, first && !r->draft->new_scenes, read_predicate},
        {"images", NS_JSON_ARRAY, true, read_image},
        {"annotations", NS_JSON_ARRAY, first, read_annotation},
        {"rel_annotations", NS_JSON_ARRAY, false, read_relation},
        {0},
    };
    r->draft->at = (ns_place){.file = path};
    r->masks = mask_folder(r->draft, path);
    ns_status status = ns_json_sections(path, sections, r, err);
    free(r->masks);
    ns_text_map_free(&r->images);
    ns_text_map_free(&r->entities);
    return status;
}

static ns_status read_coco(ns_draft *draft, ns_error *err)
{
    reader r = {.draft = draft,
                .classes = {.list = "categories", .names = &draft->classes},
                .predicates = {.list = "rel_categories", .names = &draft->predicates}};
    ns_status status = NS_OK;
    for (int split = 0, files = 0; split < NS_SCENE_SPLITS && status == NS_OK; split++) {
        r.split = split;
        if (draft->sources[split])
            status = read_file(&r, draft->sources[split], files++ == 0, err);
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
