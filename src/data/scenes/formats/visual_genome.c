/* Raw Visual Genome. Names are free text, so entities and relations first get the numbers of their
 * words, and the vocabulary's once all are counted. */
#include <ctype.h>
#include <string.h>

#include "core/memory.h"
#include "data/scenes/formats/format.h"
#include "data/scenes/formats/vg_files.h"
#include "io/lines.h"

typedef struct {
    const char *text;
    int64_t uses;
} word_count;

/* The names of the classes or of the predicates. */
typedef struct {
    ns_raw_names *names;
    ns_text_list words;
    ns_text_map numbers; /* by name or alias: the place among the words */
    ns_text_list aliases;
} lexicon;

typedef struct {
    ns_scene_builder *builder;
    lexicon classes, predicates;
    ns_text_map entities; /* by image and object_id */
} reader;

/* In place. Only ASCII letters change. */
static char *normalise(char *name)
{
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return ns_trim(name);
}

static int32_t word_number(lexicon *l, const char *name)
{
    char *copy = ns_duplicate(name, (int64_t)strlen(name) + 1, 1), *word = normalise(copy);
    int32_t *number = ns_text_slot(&l->numbers, 0, word);
    if (*number < 0)
        *number = ns_text_list_add(&l->words, word);
    free(copy);
    return *number;
}

static ns_status read_list(ns_scene_builder *builder, ns_raw_names *names, const char *path,
                           ns_error *err)
{
    char *text;
    NS_TRY(ns_read_text(path, &text, err));
    builder->at = (ns_place){.file = path};
    ns_status status = NS_OK;
    for (char *rest = text, *line; status == NS_OK && (line = ns_next_line(&rest)) != NULL;) {
        const char *name = normalise(line);
        if (*name)
            status = ns_scene_builder_add_name(builder, names, name, err);
    }
    free(text);
    if (status == NS_OK && names->names.count == 0)
        return ns_fail(err, NS_BAD_INPUT, "%s: expected a name on each line, but found none", path);
    return status;
}

/* Each entry of a line becomes its first, unless it already has a meaning. */
static ns_status read_aliases(lexicon *l, const char *path, ns_error *err)
{
    char *text;
    NS_TRY(ns_read_text(path, &text, err));
    bool readable = strchr(text, ',') && text[0] != '"';
    for (char *rest = text, *line; readable && (line = ns_next_line(&rest)) != NULL;) {
        int32_t first = -1;
        while (line) {
            const char *entry = normalise(strsep(&line, ","));
            if (*entry && first < 0) {
                first = word_number(l, entry);
            } else if (*entry && *ns_text_slot(&l->numbers, 0, entry) < 0) {
                *ns_text_slot(&l->numbers, 0, entry) = first;
                ns_text_list_add(&l->aliases, entry);
            }
        }
    }
    free(text);
    if (!readable)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: expected lines of names separated by commas, without quotes", path);
    return NS_OK;
}

static ns_status prepare(ns_scene_builder *builder, lexicon *l, ns_source list, ns_source aliases,
                         ns_error *err)
{
    if (builder->sources[list] && builder->sources[NS_SOURCE_DICTIONARY])
        return ns_config_fail(builder->settings->config, "data.dictionary", err,
                              "give either this or data.%s", l->names->plural);
    if (builder->sources[list])
        NS_TRY(read_list(builder, l->names, builder->sources[list], err));
    for (int i = 0; i < l->names->names.count; i++) {
        int32_t word = word_number(l, l->names->names.texts[i]);
        *ns_text_slot(&l->names->numbers, 0, l->words.texts[word]) = i;
    }
    return builder->sources[aliases] ? read_aliases(l, builder->sources[aliases], err) : NS_OK;
}

/* The word of an object's name, or −1. */
static int32_t read_name(reader *r, const ns_json_value *object)
{
    const ns_json_value *name = ns_json_member(object, "name");
    const ns_json_value *names = ns_json_member(object, "names");
    if (!name && names && names->type == NS_JSON_ARRAY) {
        if (names->count == 0)
            return word_number(&r->classes, "");
        name = names->first;
    }
    return name && name->text ? word_number(&r->classes, name->text) : -1;
}

static int32_t read_object(reader *r, int32_t image, const ns_json_value *object)
{
    ns_scene_builder *builder = r->builder;
    int32_t word = read_name(r, object);
    if (word < 0)
        ns_scene_builder_note(builder, NS_FAULT_FIELD, "expected a name, or names, as strings");
    float box[4] = {0};
    bool whole = ns_scene_builder_real(builder, object, "x", &box[0]) &&
                 ns_scene_builder_real(builder, object, "y", &box[1]) &&
                 ns_scene_builder_real(builder, object, "w", &box[2]) &&
                 ns_scene_builder_real(builder, object, "h", &box[3]);
    box[2] += box[0];
    box[3] += box[1];
    return ns_scene_builder_add_entity(builder, &builder->annotated, image, whole ? box : NULL,
                                       word);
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
                                  r->classes.words.texts[first], r->classes.words.texts[again]);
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
        r->builder, (ns_raw_relation){image, subject, object,
                                      whole ? word_number(&r->predicates, name->text) : -1});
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

static int by_falling_use(const void *first, const void *second)
{
    const word_count *a = first, *b = second;
    return a->uses != b->uses ? (a->uses < b->uses ? 1 : -1) : strcmp(a->text, b->text);
}

/* The word of an entity or a relation, and its image. */
static int32_t *use_at(const reader *r, const lexicon *l, int32_t i, int32_t *image)
{
    ns_raw_entity *entities = r->builder->annotated.list;
    if (l == &r->classes) {
        *image = entities[i].image;
        return &entities[i].entity.category;
    }
    *image = r->builder->relations[i].image;
    return &r->builder->relations[i].predicate;
}

static ns_status take_commonest(reader *r, lexicon *l, int32_t uses, int64_t wanted, ns_error *err)
{
    word_count *counts = NS_NEW(word_count, l->words.count);
    for (int i = 0; i < l->words.count; i++)
        counts[i].text = l->words.texts[i];
    for (int32_t i = 0, image; i < uses; i++) {
        int32_t word = *use_at(r, l, i, &image);
        if (word >= 0)
            counts[word].uses += *l->words.texts[word] != '\0';
    }
    qsort(counts, (size_t)l->words.count, sizeof *counts, by_falling_use);
    ns_status status = NS_OK;
    for (int i = 0; i < NS_MIN(wanted, l->words.count) && counts[i].uses > 0 && status == NS_OK;
         i++)
        status = ns_scene_builder_add_name(r->builder, l->names, counts[i].text, err);
    free(counts);
    return status;
}

static ns_status apply_vocabulary(reader *r, lexicon *l, int32_t uses, int commonest,
                                  ns_diagnostic outside, ns_error *err)
{
    ns_scene_builder *builder = r->builder;
    if (!l->words.texts)
        return NS_OK;
    if (l->names->names.count == 0)
        NS_TRY(take_commonest(r, l, uses, commonest, err));
    int32_t *numbers = NS_NEW(int32_t, l->words.count);
    for (int i = 0; i < l->words.count; i++)
        numbers[i] = *ns_text_slot(&l->names->numbers, 0, l->words.texts[i]);
    for (int i = 0; i < l->aliases.count; i++) { /* for the names in detections */
        const char *alias = l->aliases.texts[i];
        *ns_text_slot(&l->names->numbers, 0, alias) = numbers[word_number(l, alias)];
    }
    for (int32_t i = 0, image; i < uses; i++) {
        int32_t *word = use_at(r, l, i, &image);
        if (*word < 0)
            continue;
        builder->at =
            (ns_place){.file = builder->images[image].file, .image = builder->images[image].id};
        if (numbers[*word] < 0)
            ns_scene_builder_note(builder, ns_scene_builder_drop(builder, image, outside), "%s",
                                  l->words.texts[*word]);
        *word = numbers[*word];
    }
    free(numbers);
    return NS_OK;
}

static ns_status read_files(reader *r, ns_error *err)
{
    ns_scene_builder *builder = r->builder;
    if (builder->sources[NS_SOURCE_DICTIONARY])
        NS_TRY(ns_read_vg_dictionary(builder, err));
    NS_TRY(prepare(builder, &r->classes, NS_SOURCE_CLASSES, NS_SOURCE_CLASS_ALIASES, err));
    NS_TRY(
        prepare(builder, &r->predicates, NS_SOURCE_PREDICATES, NS_SOURCE_PREDICATE_ALIASES, err));
    if (builder->sources[NS_SOURCE_CLASSES])
        ns_scene_builder_number_classes(builder, 1);
    if (builder->sources[NS_SOURCE_SIZES])
        NS_TRY(ns_read_vg_images(builder, (const char *[]){NULL}, err));
    const ns_source files[] = {NS_SOURCE_OBJECTS, NS_SOURCE_ANNOTATIONS};
    for (int i = 0; i < NS_COUNT(files); i++) {
        builder->at = (ns_place){.file = builder->sources[files[i]]};
        if (builder->at.file)
            NS_TRY(ns_json_each(builder->at.file, NS_JSON_ARRAY, read_record, r, err));
    }
    NS_TRY(apply_vocabulary(r, &r->classes, builder->annotated.count,
                            builder->settings->commonest_classes, NS_FOUND_UNKNOWN_CLASS, err));
    return apply_vocabulary(r, &r->predicates, builder->relation_count,
                            builder->settings->commonest_predicates, NS_FOUND_UNKNOWN_PREDICATE,
                            err);
}

static void free_lexicon(lexicon *l)
{
    ns_text_list_free(&l->words);
    ns_text_map_free(&l->numbers);
    ns_text_list_free(&l->aliases);
}

static ns_status read_visual_genome(ns_scene_builder *builder, ns_error *err)
{
    reader r = {.builder = builder,
                .classes.names = &builder->classes,
                .predicates.names = &builder->predicates};
    builder->open_ended = true;
    ns_status status = read_files(&r, err);
    free_lexicon(&r.classes);
    free_lexicon(&r.predicates);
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
