/* GQA's scene graphs (Hudson and Manning, 2019), a file for each split:
 * {image id: {width, height, objects: {object id: {name, x, y, w, h, relations: [{name,
 * object}]}}}} */
#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "data/scenes/formats/format.h"
#include "data/scenes/formats/lexicon.h"
#include "data/scenes/formats/vg_files.h"

typedef struct {
    ns_scene_builder *builder;
    ns_lexicons names;
    char *images; /* the folder */
    ns_split_id split;
    ns_text_map entities; /* of the image that is being read, by object id */
    bool passed_over;     /* any relation, for being left or right */
} reader;

/* GQA derives these from the boxes, and they outnumber all others. They are wanted where a file's
 * vocabulary has them, or else on request. */
static bool is_unwanted_left_right(reader *r, const char *predicate)
{
    if (strcmp(predicate, "to the left of") != 0 && strcmp(predicate, "to the right of") != 0)
        return false;
    ns_raw_names *given = &r->builder->predicates;
    return given->names.count > 0 ? *ns_text_slot(&given->numbers, 0, predicate) < 0
                                  : !r->builder->settings->left_right;
}

static void read_relation(reader *r, int32_t image, int32_t subject, const ns_json_value *relation)
{
    ns_scene_builder *builder = r->builder;
    const ns_json_value *name = ns_scene_builder_field(builder, relation, "name", NS_JSON_TEXT);
    const char *id = ns_scene_builder_id(builder, relation, "object");
    if (!name || !id)
        return;
    int32_t object = *ns_text_slot(&r->entities, 0, id);
    int32_t word = ns_lexicon_word(&r->names.predicates, name->text);
    const char *predicate = r->names.predicates.words.texts[word];
    bool unwanted = is_unwanted_left_right(r, predicate);
    if (object < 0)
        ns_scene_builder_note(builder, ns_scene_builder_dangling(builder, image, NS_FOUND_DANGLING),
                              "object %s is not in this image", id);
    else if (unwanted)
        ns_scene_builder_note(builder,
                              ns_scene_builder_drop(builder, image, NS_FOUND_UNKNOWN_PREDICATE),
                              "%s, which is not scored either", predicate);
    /* Kept as a lost relation, it would count as a miss. */
    if (unwanted)
        r->passed_over = true;
    else
        ns_scene_builder_add_relation(
            builder, (ns_raw_relation){image, subject, object, object < 0 ? -1 : word});
}

/* The published files have an array. GQA's documentation shows a map, whose keys mean nothing. */
static void read_relations(reader *r, int32_t image, const ns_json_value *object)
{
    ns_scene_builder *builder = r->builder;
    builder->at.object = object->key;
    builder->at.list = NULL;
    const ns_json_value *relations = ns_json_member(object, "relations");
    if (relations && relations->type != NS_JSON_OBJECT)
        relations = ns_scene_builder_field(builder, object, "relations", NS_JSON_ARRAY);
    int32_t subject = *ns_text_slot(&r->entities, 0, object->key);
    int64_t place = 0;
    NS_JSON_EACH(relation, relations)
    {
        if (ns_scene_builder_enter(builder, "relations", place++, relation))
            read_relation(r, image, subject, relation);
    }
}

/* A faulty object is an entity too, so that the relations to it are no further faults. */
static int32_t read_object(reader *r, int32_t image, const ns_json_value *object)
{
    ns_scene_builder *builder = r->builder;
    if (!ns_scene_builder_enter(builder, NULL, 0, object))
        return ns_scene_builder_add_entity(builder, &builder->annotated, image, NULL, -1);
    const ns_json_value *name = ns_scene_builder_field(builder, object, "name", NS_JSON_TEXT);
    return ns_add_vg_object(builder, image, object,
                            name ? ns_lexicon_word(&r->names.classes, name->text) : -1);
}

static void read_objects(reader *r, int32_t image, const ns_json_value *objects)
{
    NS_JSON_EACH(object, objects)
    {
        r->builder->at.object = object->key;
        int32_t *entity = ns_text_slot(&r->entities, 0, object->key);
        if (*entity >= 0)
            ns_scene_builder_note(r->builder, NS_FAULT_DUPLICATE, "this id is given twice");
        else
            *entity = read_object(r, image, object);
    }
    NS_JSON_EACH(object, objects)
    {
        read_relations(r, image, object);
    }
    ns_text_map_free(&r->entities);
}

static ns_status read_image(void *owner, const ns_json_value *record, int64_t index NS_UNUSED,
                            ns_error *err)
{
    reader *r = owner;
    ns_scene_builder *builder = r->builder;
    if (strcmp(record->key, "filenames_all") == 0)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: has GQA-200's converted annotations; expected GQA's own scene graphs, "
                       "with GQA_200_ID_Info.json as data.dictionary",
                       builder->at.file);
    builder->at = (ns_place){.file = builder->at.file, .image = record->key};
    int32_t image = ns_scene_builder_enter(builder, NULL, 0, record)
                        ? ns_scene_builder_add_image(builder, record->key, r->split)
                        : -1;
    if (image < 0)
        return NS_OK;
    builder->images[image].path = ns_format("%s/%s.jpg", r->images, record->key);
    ns_scene_builder_size(builder, record, &builder->images[image]);
    /* Some writers cannot tell an empty map from an empty array. */
    const ns_json_value *objects = ns_json_member(record, "objects");
    if (!objects || objects->type != NS_JSON_ARRAY || objects->count > 0)
        read_objects(r, image, ns_scene_builder_field(builder, record, "objects", NS_JSON_OBJECT));
    return NS_OK;
}

static char *find_images(ns_scene_builder *builder, ns_source training)
{
    static const char *const folders[] = {"images", "allImages/images", "../images", NULL};
    if (*builder->settings->images)
        return ns_scene_builder_find_folder(builder, builder->settings->images,
                                            (const char *[]){"images", NULL});
    char *home = ns_scene_builder_home(builder, training);
    char *folder = ns_scene_builder_find_folder(builder, home, folders);
    free(home);
    return folder;
}

static bool is_same_file(const char *path, const char *other)
{
    if (!path || !other)
        return false;
    char *first = ns_absolute_path(path), *second = ns_absolute_path(other);
    bool same = strcmp(first, second) == 0;
    free(first);
    free(second);
    return same;
}

/* The val file of data.dir is the test, unless data.annotations has all images, or a key gives that
 * file another use. */
static const char *test_file(const ns_scene_builder *builder)
{
    const char *const *sources = builder->sources, *path = sources[NS_SOURCE_TEST];
    if (*builder->settings->sources[NS_SOURCE_TEST])
        return path;
    return sources[NS_SOURCE_ANNOTATIONS] || is_same_file(path, sources[NS_SOURCE_TRAIN]) ||
                   is_same_file(path, sources[NS_SOURCE_VALIDATION])
               ? NULL
               : path;
}

static ns_status read_files(reader *r, ns_error *err)
{
    ns_scene_builder *builder = r->builder;
    const ns_scene_settings *settings = builder->settings;
    ns_source training =
        builder->sources[NS_SOURCE_ANNOTATIONS] ? NS_SOURCE_ANNOTATIONS : NS_SOURCE_TRAIN;
    if (training == NS_SOURCE_ANNOTATIONS && *settings->sources[NS_SOURCE_TRAIN])
        return ns_config_fail(settings->config, "data.annotations", err,
                              "give either this or data.train");
    NS_TRY(ns_lexicons_read(&r->names, builder, err));
    r->images = find_images(builder, training);
    const char *files[] = {builder->sources[training], builder->sources[NS_SOURCE_VALIDATION],
                           test_file(builder)};
    for (r->split = NS_TRAIN; r->split <= NS_TEST; r->split++) {
        if (!files[r->split])
            continue;
        builder->at = (ns_place){.file = files[r->split]};
        NS_TRY(ns_json_each(builder->at.file, NS_JSON_OBJECT, read_image, r, err));
        if (builder->image_count == 0 && ns_diagnostics_faults(builder->diagnostics) == 0)
            return ns_fail(err, NS_BAD_INPUT, "%s: holds no images", builder->at.file);
    }
    NS_TRY(ns_lexicons_apply(&r->names, builder, err));
    if (r->passed_over && builder->predicates.names.count == 0 &&
        ns_diagnostics_faults(builder->diagnostics) == 0)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: has no predicates but \"to the left of\" and \"to the right of\"; "
                       "data.left_right = true keeps those",
                       files[NS_TRAIN]);
    return NS_OK;
}

static ns_status read_gqa(ns_scene_builder *builder, ns_error *err)
{
    reader r = {.builder = builder};
    ns_status status = read_files(&r, err);
    ns_lexicons_free(&r.names);
    free(r.images);
    return status;
}

const ns_scene_format ns_gqa_format = {
    read_gqa,
    {
        [NS_SOURCE_TRAIN] =
            NS_REQUIRED("train_sceneGraphs.json", "sceneGraphs/train_sceneGraphs.json"),
        [NS_SOURCE_VALIDATION] = NS_OPTIONAL(NULL),
        [NS_SOURCE_TEST] = NS_OPTIONAL("val_sceneGraphs.json", "sceneGraphs/val_sceneGraphs.json"),
        [NS_SOURCE_ANNOTATIONS] = NS_OPTIONAL(NULL),
        [NS_SOURCE_CLASSES] = NS_OPTIONAL(NULL),
        [NS_SOURCE_PREDICATES] = NS_OPTIONAL(NULL),
        [NS_SOURCE_DICTIONARY] = NS_OPTIONAL(NULL),
        [NS_SOURCE_CLASS_ALIASES] = NS_OPTIONAL(NULL),
        [NS_SOURCE_PREDICATE_ALIASES] = NS_OPTIONAL(NULL),
    },
};
