/* Raw Visual Genome: [{image_id, relationships, objects}], with names that are free text. */
#include "core/memory.h"
#include "data/scenes/formats/format.h"
#include "data/scenes/formats/lexicon.h"
#include "data/scenes/formats/vg_files.h"

typedef struct {
    ns_scene_builder *builder;
    ns_lexicons names;
    ns_text_map entities; /* by image and object_id */
} reader;

/* The word of an object's name, or −1. */
static int32_t read_name(reader *r, const ns_json_value *object)
{
    const ns_json_value *name = ns_json_member(object, "name");
    const ns_json_value *names = ns_json_member(object, "names");
    if (!name && names && names->type == NS_JSON_ARRAY) {
        if (names->count == 0)
            return ns_lexicon_word(&r->names.classes, "");
        name = names->first;
    }
    return name && name->text ? ns_lexicon_word(&r->names.classes, name->text) : -1;
}

static int32_t read_object(reader *r, int32_t image, const ns_json_value *object)
{
    ns_scene_builder *builder = r->builder;
    int32_t word = read_name(r, object);
    if (word < 0)
        ns_scene_builder_note(builder, NS_FAULT_FIELD, "expected a name, or names, as strings");
    return ns_add_vg_object(builder, image, object, word);
}

static void read_objects(reader *r, int32_t image, const ns_json_value *objects)
{
    ns_scene_builder *builder = r->builder;
    int64_t place = 0;
    NS_JSON_EACH(object, objects)
    {
        const char *id = ns_scene_builder_enter(builder, "objects", place++, object)
                             ? ns_scene_builder_id(builder, object, "object_id")
                             : NULL;
        if (id && *ns_text_slot(&r->entities, image, id) >= 0)
            ns_scene_builder_note(builder, NS_FOUND_REPEATED_OBJECT, "object_id %s", id);
        else if (id)
            *ns_text_slot(&r->entities, image, id) = read_object(r, image, object);
    }
    /* Relations may still use the id of an object that was merged into another. */
    NS_JSON_EACH(object, objects)
    {
        const ns_json_value *id = ns_json_member(object, "object_id");
        const ns_json_value *merged = ns_json_member(object, "merged_object_ids");
        int32_t entity = id && id->text ? *ns_text_slot(&r->entities, image, id->text) : -1;
        NS_JSON_EACH(old, merged)
        {
            if (old->text && *ns_text_slot(&r->entities, image, old->text) < 0)
                *ns_text_slot(&r->entities, image, old->text) = entity;
        }
    }
}

/* The entity, or −1. relationships.json embeds it; scene_graphs.json gives only its id. */
static int32_t read_end(reader *r, int32_t image, const ns_json_value *relation, const char *role,
                        const char *id_key, const char **dangling)
{
    ns_scene_builder *builder = r->builder;
    bool linked = ns_json_member(relation, id_key) && !ns_json_member(relation, role);
    const ns_json_value *object =
        linked ? relation : ns_scene_builder_field(builder, relation, role, NS_JSON_OBJECT);
    const char *id =
        object ? ns_scene_builder_id(builder, object, linked ? id_key : "object_id") : NULL;
    if (!id)
        return -1;
    int32_t *entity = ns_text_slot(&r->entities, image, id);
    if (*entity < 0 && linked) {
        *dangling = id;
    } else if (*entity < 0) {
        if (builder->sources[NS_SOURCE_OBJECTS])
            ns_scene_builder_note(builder, NS_FOUND_UNLISTED_OBJECT, "object_id %s", id);
        *entity = read_object(r, image, object);
    } else if (!linked) {
        int32_t first = builder->annotated.list[*entity].entity.category,
                again = read_name(r, object);
        if (first >= 0 && again >= 0 && again != first)
            ns_scene_builder_note(builder, NS_FOUND_OTHER_NAME, "object_id %s is %s, not %s", id,
                                  r->names.classes.words.texts[first],
                                  r->names.classes.words.texts[again]);
    }
    return *entity;
}

static void read_relation(reader *r, int32_t image, const ns_json_value *relation)
{
    const char *dangling = NULL;
    int32_t subject = read_end(r, image, relation, "subject", "subject_id", &dangling);
    int32_t object = read_end(r, image, relation, "object", "object_id", &dangling);
    const ns_json_value *name =
        ns_scene_builder_field(r->builder, relation, "predicate", NS_JSON_TEXT);
    if (dangling)
        ns_scene_builder_note(r->builder,
                              ns_scene_builder_dangling(r->builder, image, NS_FOUND_DANGLING),
                              "%s is no object of this image", dangling);
    bool whole = subject >= 0 && object >= 0 && name;
    ns_scene_builder_add_relation(
        r->builder,
        (ns_raw_relation){image, subject, object,
                          whole ? ns_lexicon_word(&r->names.predicates, name->text) : -1});
}

static ns_status read_record(void *owner, const ns_json_value *record, int64_t index,
                             ns_error *err NS_UNUSED)
{
    reader *r = owner;
    ns_scene_builder *builder = r->builder;
    builder->at.image = NULL;
    const char *id = builder->at.image = ns_scene_builder_enter(builder, "", index, record)
                                             ? ns_scene_builder_id(builder, record, "image_id")
                                             : NULL;
    if (!id)
        return NS_OK;
    int32_t image = ns_scene_builder_find_image(builder, id);
    if (image < 0) {
        image = ns_scene_builder_add_image(builder, id, NS_TRAIN);
        ns_set_vg_image(builder, image, NULL);
    }
    builder->images[image].file = builder->at.file;
    builder->at.list = NULL;
    const ns_json_value *objects =
        ns_scene_builder_option(builder, record, "objects", NS_JSON_ARRAY);
    const ns_json_value *relations = NULL;
    if (builder->at.file != builder->sources[NS_SOURCE_OBJECTS])
        relations = ns_scene_builder_field(builder, record, "relationships", NS_JSON_ARRAY);
    read_objects(r, image, objects);
    int64_t place = 0;
    NS_JSON_EACH(relation, relations)
    {
        if (ns_scene_builder_enter(builder, "relationships", place++, relation))
            read_relation(r, image, relation);
    }
    return NS_OK;
}

static ns_status read_files(reader *r, ns_error *err)
{
    ns_scene_builder *builder = r->builder;
    NS_TRY(ns_lexicons_read(&r->names, builder, err));
    if (builder->sources[NS_SOURCE_SIZES])
        NS_TRY(ns_read_vg_images(builder, (const char *[]){NULL}, err));
    const ns_source files[] = {NS_SOURCE_OBJECTS, NS_SOURCE_ANNOTATIONS};
    for (int i = 0; i < NS_COUNT(files); i++) {
        builder->at = (ns_place){.file = builder->sources[files[i]]};
        if (builder->at.file)
            NS_TRY(ns_json_each(builder->at.file, NS_JSON_ARRAY, read_record, r, err));
    }
    return ns_lexicons_apply(&r->names, builder, err);
}

static ns_status read_visual_genome(ns_scene_builder *builder, ns_error *err)
{
    reader r = {.builder = builder};
    ns_status status = read_files(&r, err);
    ns_lexicons_free(&r.names);
    ns_text_map_free(&r.entities);
    return status;
}

const ns_scene_format ns_visual_genome_format = {
    read_visual_genome,
    {
        [NS_SOURCE_ANNOTATIONS] = NS_REQUIRED("relationships.json", "scene_graphs.json"),
        [NS_SOURCE_OBJECTS] = NS_OPTIONAL("objects.json"),
        [NS_SOURCE_SIZES] = NS_OPTIONAL("image_data.json"),
        [NS_SOURCE_CLASSES] = NS_OPTIONAL(NULL),
        [NS_SOURCE_PREDICATES] = NS_OPTIONAL(NULL),
        [NS_SOURCE_DICTIONARY] = NS_OPTIONAL(NULL),
        [NS_SOURCE_CLASS_ALIASES] = NS_OPTIONAL("object_alias.txt"),
        [NS_SOURCE_PREDICATE_ALIASES] = NS_OPTIONAL("relationship_alias.txt"),
    },
};
