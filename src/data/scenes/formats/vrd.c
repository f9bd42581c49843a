/* Visual Relationship Detection: {file name: [{predicate, subject, object}]} for each split. */
#include <string.h>

#include "core/memory.h"
#include "data/scenes/formats/formats.h"

typedef struct {
    ns_draft *draft;
    ns_draft_names *names;
    ns_split_id split;
    char *pictures;
    ns_text_map by_stem; /* images, by their names without the ending */
} reader;

static ns_status read_name(void *owner, const ns_json_value *name, int64_t index, ns_error *err)
{
    reader *r = owner;
    r->draft->at.index = index;
    return ns_draft_add_json_name(r->draft, r->names, name, err);
}

static ns_status read_names(reader *r, ns_source source, ns_draft_names *names, ns_error *err)
{
    r->names = names;
    r->draft->at = (ns_place){.file = r->draft->sources[source], .list = ""};
    return ns_json_each(r->draft->at.file, NS_JSON_ARRAY, read_name, r, err);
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
static int32_t read_end(ns_draft *draft, const ns_json_value *relation, const char *role,
                        int32_t image, ns_interner *seen)
{
    const ns_json_value *end = ns_draft_field(draft, relation, role, NS_JSON_OBJECT);
    if (!end)
        return -1;
    int category =
        ns_draft_category(draft, ns_json_member(end, "category"), "category", &draft->classes);
    float given[4]; /* ymin, ymax, xmin, xmax */
    if (!ns_draft_bbox(draft, end, given) || category < 0)
        return -1;
    float box[4] = {given[2], given[0], given[3], given[1]};
    int64_t tuple[3] = {category};
    memcpy(tuple + 1, box, sizeof box);
    int32_t first = draft->annotated.count - seen->count;
    int32_t entity = first + ns_intern(seen, tuple, NS_COUNT(tuple));
    if (entity == draft->annotated.count)
        ns_draft_add_entity(draft, &draft->annotated, image, box, category);
    return entity;
}

static ns_status read_image(void *owner, const ns_json_value *record, int64_t index NS_UNUSED,
                            ns_error *err NS_UNUSED)
{
    reader *r = owner;
    ns_draft *draft = r->draft;
    draft->at = (ns_place){.file = draft->at.file, .image = record->key};
    int32_t image = ns_draft_add_image(draft, record->key, r->split);
    if (image < 0)
        return NS_OK;
    draft->images[image].picture = ns_path_under(r->pictures, record->key);
    *stem_slot(r, record->key) = image;
    if (record->type != NS_JSON_ARRAY) {
        ns_draft_note(draft, NS_FAULT_FIELD, "expected an array of relations, not %s",
                      ns_json_type_names[record->type]);
        return NS_OK;
    }
    ns_interner seen = {0};
    int64_t place = 0;
    NS_JSON_EACH(relation, record)
    {
        if (!ns_draft_enter(draft, "", place++, relation))
            continue;
        int32_t subject = read_end(draft, relation, "subject", image, &seen);
        int32_t object = read_end(draft, relation, "object", image, &seen);
        int predicate = ns_draft_category(draft, ns_json_member(relation, "predicate"), "predicate",
                                          &draft->predicates);
        if (subject >= 0 && object >= 0)
            ns_draft_add_relation(draft, (ns_draft_relation){image, subject, object, predicate});
    }
    ns_interner_free(&seen);
    return NS_OK;
}

static ns_status read_size(void *owner, const ns_json_value *record, int64_t index NS_UNUSED,
                           ns_error *err NS_UNUSED)
{
    reader *r = owner;
    ns_draft *draft = r->draft;
    draft->at.image = record->key;
    if (!ns_draft_enter(draft, NULL, 0, record))
        return NS_OK;
    int32_t image = ns_draft_find_image(draft, record->key);
    if (image < 0) {
        image = *stem_slot(r, record->key);
        if (image < 0 || draft->images[image].width > 0)
            return NS_OK;
        ns_draft_note(draft, NS_FOUND_OTHER_ENDING, "taken for %s", draft->images[image].id);
    }
    ns_draft_size(draft, record, &draft->images[image]);
    return NS_OK;
}

static ns_status read_split(reader *r, ns_split_id split, ns_source sizes, ns_error *err)
{
    static const char *const folders[][3] = {{"sg_dataset/sg_train_images", "sg_train_images"},
                                             {"sg_dataset/sg_test_images", "sg_test_images"}};
    ns_draft *draft = r->draft;
    const char *images = ns_config_text(draft->config, "data.images");
    char *home = ns_draft_home(draft, (ns_source)split);
    free(r->pictures);
    r->pictures = ns_draft_find_folder(draft, *images ? images : home, folders[split == NS_TEST]);
    free(home);
    r->split = split;
    draft->at = (ns_place){.file = draft->sources[split]};
    NS_TRY(ns_json_each(draft->at.file, NS_JSON_OBJECT, read_image, r, err));
    if (!draft->sources[sizes])
        return NS_OK;
    draft->at = (ns_place){.file = draft->sources[sizes]};
    return ns_json_each(draft->at.file, NS_JSON_OBJECT, read_size, r, err);
}

static ns_status read_files(reader *r, ns_error *err)
{
    NS_TRY(read_names(r, NS_SOURCE_CLASSES, &r->draft->classes, err));
    NS_TRY(read_names(r, NS_SOURCE_PREDICATES, &r->draft->predicates, err));
    ns_draft_number_classes(r->draft, 0);
    NS_TRY(read_split(r, NS_TRAIN, NS_SOURCE_SIZES, err));
    return read_split(r, NS_TEST, NS_SOURCE_TEST_SIZES, err);
}

static ns_status read_vrd(ns_draft *draft, ns_error *err)
{
    reader r = {.draft = draft};
    ns_status status = read_files(&r, err);
    free(r.pictures);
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
