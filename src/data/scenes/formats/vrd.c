/* Visual Relationship Detection: {file name: [{predicate, subject, object}]} for each split. */
#include <string.h>

#include "core/memory.h"
#include "data/scenes/formats/format.h"

typedef struct {
    ns_scene_builder *builder;
    ns_raw_names *names;
    ns_split_id split;
    char *images;
    ns_text_map by_stem; /* images, by their names without the ending */
} reader;

static ns_status read_name(void *owner, const ns_json_value *name, int64_t index, ns_error *err)
{
    reader *r = owner;
    r->builder->at.index = index;
    return ns_scene_builder_add_json_name(r->builder, r->names, name, err);
}

static ns_status read_names(reader *r, ns_source source, ns_raw_names *names, ns_error *err)
{
    r->names = names;
    r->builder->at = (ns_place){.file = r->builder->sources[source], .list = ""};
    return ns_json_each(r->builder->at.file, NS_JSON_ARRAY, read_name, r, err);
}

static int32_t *stem_slot(reader *r, const char *name)
{
    const char *dot = strrchr(name, '.');
    char *stem = ns_format("%.*s", (int)(dot ? (size_t)(dot - name) : strlen(name)), name);
    int32_t *slot = ns_text_slot(&r->by_stem, r->split, stem);
    free(stem);
    return slot;
}

/* Objects have no ids: the same class and box is the same entity. `seen` numbers those of this
 * image. Returns the entity, or −1. */
static int32_t read_end(ns_scene_builder *builder, const ns_json_value *relation, const char *role,
                        int32_t image, ns_interner *seen)
{
    const ns_json_value *end = ns_scene_builder_field(builder, relation, role, NS_JSON_OBJECT);
    if (!end)
        return -1;
    int category = ns_scene_builder_category(builder, ns_json_member(end, "category"), "category",
                                             &builder->classes);
    float given[4]; /* ymin, ymax, xmin, xmax */
    if (!ns_scene_builder_bbox(builder, end, given) || category < 0)
        return -1;
    float box[4] = {given[2], given[0], given[3], given[1]};
    int64_t tuple[3] = {category};
    memcpy(tuple + 1, box, sizeof box);
    int32_t first = builder->annotated.count - seen->count;
    int32_t entity = first + ns_intern(seen, tuple, NS_COUNT(tuple));
    if (entity == builder->annotated.count)
        ns_scene_builder_add_entity(builder, &builder->annotated, image, box, category);
    return entity;
}

static ns_status read_image(void *owner, const ns_json_value *record, int64_t index NS_UNUSED,
                            ns_error *err NS_UNUSED)
{
    reader *r = owner;
    ns_scene_builder *builder = r->builder;
    builder->at = (ns_place){.file = builder->at.file, .image = record->key};
    int32_t image = ns_scene_builder_add_image(builder, record->key, r->split);
    if (image < 0)
        return NS_OK;
    builder->images[image].path = ns_path_under(r->images, record->key);
    *stem_slot(r, record->key) = image;
    if (record->type != NS_JSON_ARRAY) {
        ns_scene_builder_note(builder, NS_FAULT_FIELD, "expected an array of relations, not %s",
                              ns_json_type_names[record->type]);
        return NS_OK;
    }
    ns_interner seen = {0};
    int64_t place = 0;
    NS_JSON_EACH(relation, record)
    {
        if (!ns_scene_builder_enter(builder, "", place++, relation))
            continue;
        int32_t subject = read_end(builder, relation, "subject", image, &seen);
        int32_t object = read_end(builder, relation, "object", image, &seen);
        int predicate = ns_scene_builder_category(builder, ns_json_member(relation, "predicate"),
                                                  "predicate", &builder->predicates);
        if (subject >= 0 && object >= 0)
            ns_scene_builder_add_relation(builder,
                                          (ns_raw_relation){image, subject, object, predicate});
    }
    ns_interner_free(&seen);
    return NS_OK;
}

static ns_status read_size(void *owner, const ns_json_value *record, int64_t index NS_UNUSED,
                           ns_error *err NS_UNUSED)
{
    reader *r = owner;
    ns_scene_builder *builder = r->builder;
    builder->at.image = record->key;
    if (!ns_scene_builder_enter(builder, NULL, 0, record))
        return NS_OK;
    int32_t image = ns_scene_builder_find_image(builder, record->key);
    if (image < 0) {
        image = *stem_slot(r, record->key);
        if (image < 0 || builder->images[image].width > 0)
            return NS_OK;
        ns_scene_builder_note(builder, NS_FOUND_OTHER_ENDING, "taken for %s",
                              builder->images[image].id);
    }
    ns_scene_builder_size(builder, record, &builder->images[image]);
    return NS_OK;
}

static ns_status read_split(reader *r, ns_split_id split, ns_source sizes, ns_error *err)
{
    static const char *const folders[][3] = {{"sg_dataset/sg_train_images", "sg_train_images"},
                                             {"sg_dataset/sg_test_images", "sg_test_images"}};
    ns_scene_builder *builder = r->builder;
    const char *images = builder->settings->images;
    char *home = ns_scene_builder_home(builder, (ns_source)split);
    free(r->images);
    r->images =
        ns_scene_builder_find_folder(builder, *images ? images : home, folders[split == NS_TEST]);
    free(home);
    r->split = split;
    builder->at = (ns_place){.file = builder->sources[split]};
    NS_TRY(ns_json_each(builder->at.file, NS_JSON_OBJECT, read_image, r, err));
    if (!builder->sources[sizes])
        return NS_OK;
    builder->at = (ns_place){.file = builder->sources[sizes]};
    return ns_json_each(builder->at.file, NS_JSON_OBJECT, read_size, r, err);
}

static ns_status read_files(reader *r, ns_error *err)
{
    NS_TRY(read_names(r, NS_SOURCE_CLASSES, &r->builder->classes, err));
    NS_TRY(read_names(r, NS_SOURCE_PREDICATES, &r->builder->predicates, err));
    ns_scene_builder_number_classes(r->builder, 0);
    NS_TRY(read_split(r, NS_TRAIN, NS_SOURCE_SIZES, err));
    return read_split(r, NS_TEST, NS_SOURCE_TEST_SIZES, err);
}

static ns_status read_vrd(ns_scene_builder *builder, ns_error *err)
{
    reader r = {.builder = builder};
    ns_status status = read_files(&r, err);
    free(r.images);
    ns_text_map_free(&r.by_stem);
    return status;
}

const ns_scene_format ns_vrd_format = {
    read_vrd,
    {
        [NS_SOURCE_TRAIN] = NS_REQUIRED("annotations_train.json"),
        [NS_SOURCE_TEST] = NS_REQUIRED("annotations_test.json"),
        [NS_SOURCE_CLASSES] = NS_REQUIRED("objects.json"),
        [NS_SOURCE_PREDICATES] = NS_REQUIRED("predicates.json"),
        [NS_SOURCE_SIZES] = NS_OPTIONAL("train_image_metadata.json"),
        [NS_SOURCE_TEST_SIZES] = NS_OPTIONAL("test_image_metadata.json"),
    },
};
