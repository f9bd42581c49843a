#include "data/scenes/formats/lexicon.h"

#include <ctype.h>
#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "data/scenes/formats/vg_files.h"
#include "io/lines.h"

typedef struct {
    const char *text;
    int64_t uses;
} word_count;

/* In place. Only ASCII letters change. */
static char *normalise(char *name)
{
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return ns_trim(name);
}

int32_t ns_lexicon_word(ns_lexicon *l, const char *name)
{
    char *copy = ns_duplicate(name, (int64_t)strlen(name) + 1, 1), *word = normalise(copy);
    int32_t *number = ns_text_slot(&l->numbers, 0, word);
    if (*number < 0)
        *number = ns_text_list_add(&l->words, word);
    free(copy);
    return *number;
}

static ns_status read_lines(ns_scene_builder *builder, ns_raw_names *names, const char *path,
                            ns_error *err)
{
    char *text;
    NS_TRY(ns_read_text(path, &text, err));
    ns_status status = NS_OK;
    for (char *rest = text, *line; status == NS_OK && (line = ns_next_line(&rest)) != NULL;) {
        const char *name = normalise(line);
        if (*name)
            status = ns_scene_builder_add_name(builder, names, name, err);
    }
    free(text);
    return status;
}

typedef struct {
    ns_scene_builder *builder;
    ns_raw_names *names;
} array_reader;

static ns_status read_element(void *owner, const ns_json_value *element, int64_t index,
                              ns_error *err)
{
    array_reader *r = owner;
    r->builder->at.index = index;
    char *name = ns_format("%s", element->text ? element->text : "");
    ns_status status = ns_scene_builder_add_name(r->builder, r->names, normalise(name), err);
    free(name);
    return status;
}

static ns_status read_list(ns_scene_builder *builder, ns_raw_names *names, const char *path,
                           ns_error *err)
{
    bool json = ns_has_ending(path, ".json");
    builder->at = (ns_place){.file = path, .list = json ? "" : NULL};
    NS_TRY(
        json ? ns_json_each(path, NS_JSON_ARRAY, read_element, &(array_reader){builder, names}, err)
             : read_lines(builder, names, path, err));
    if (names->names.count == 0)
        return ns_fail(err, NS_BAD_INPUT, "%s: expected %s, but found none", path,
                       json ? "an array of names" : "a name on each line");
    return NS_OK;
}

/* Each entry of a line becomes its first, unless it already has a meaning. */
static ns_status read_aliases(ns_lexicon *l, const char *path, ns_error *err)
{
    char *text;
    NS_TRY(ns_read_text(path, &text, err));
    bool readable = strchr(text, ',') && text[0] != '"';
    for (char *rest = text, *line; readable && (line = ns_next_line(&rest)) != NULL;) {
        int32_t first = -1;
        while (line) {
            const char *entry = normalise(strsep(&line, ","));
            if (*entry && first < 0) {
                first = ns_lexicon_word(l, entry);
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

static ns_status prepare(ns_scene_builder *builder, ns_lexicon *l, ns_source list,
                         ns_source aliases, ns_error *err)
{
    if (builder->sources[list] && builder->sources[NS_SOURCE_DICTIONARY])
        return ns_config_fail(builder->settings->config, "data.dictionary", err,
                              "give either this or data.%s", l->names->plural);
    if (builder->sources[list])
        NS_TRY(read_list(builder, l->names, builder->sources[list], err));
    for (int i = 0; i < l->names->names.count; i++) {
        int32_t word = ns_lexicon_word(l, l->names->names.texts[i]);
        *ns_text_slot(&l->names->numbers, 0, l->words.texts[word]) = i;
    }
    return builder->sources[aliases] ? read_aliases(l, builder->sources[aliases], err) : NS_OK;
}

ns_status ns_lexicons_read(ns_lexicons *both, ns_scene_builder *builder, ns_error *err)
{
    *both =
        (ns_lexicons){.classes.names = &builder->classes, .predicates.names = &builder->predicates};
    builder->open_ended = true;
    if (builder->sources[NS_SOURCE_DICTIONARY])
        NS_TRY(ns_read_vg_dictionary(builder, err));
    NS_TRY(prepare(builder, &both->classes, NS_SOURCE_CLASSES, NS_SOURCE_CLASS_ALIASES, err));
    NS_TRY(prepare(builder, &both->predicates, NS_SOURCE_PREDICATES, NS_SOURCE_PREDICATE_ALIASES,
                   err));
    if (builder->sources[NS_SOURCE_CLASSES])
        ns_scene_builder_number_classes(builder, 1);
    return NS_OK;
}

static int by_falling_use(const void *first, const void *second)
{
    const word_count *a = first, *b = second;
    return a->uses != b->uses ? (a->uses < b->uses ? 1 : -1) : strcmp(a->text, b->text);
}

/* The word of an entity or a relation, and its image. */
static int32_t *use_at(ns_scene_builder *builder, const ns_lexicon *l, int32_t i, int32_t *image)
{
    ns_raw_entity *entities = builder->annotated.list;
    if (l->names == &builder->classes) {
        *image = entities[i].image;
        return &entities[i].entity.category;
    }
    *image = builder->relations[i].image;
    return &builder->relations[i].predicate;
}

static ns_status take_commonest(ns_scene_builder *builder, ns_lexicon *l, int32_t uses,
                                int64_t wanted, ns_error *err)
{
    word_count *counts = NS_NEW(word_count, l->words.count);
    for (int i = 0; i < l->words.count; i++)
        counts[i].text = l->words.texts[i];
    for (int32_t i = 0, image; i < uses; i++) {
        int32_t word = *use_at(builder, l, i, &image);
        if (word >= 0 && builder->images[image].split == NS_TRAIN)
            counts[word].uses += *l->words.texts[word] != '\0';
    }
    qsort(counts, (size_t)l->words.count, sizeof *counts, by_falling_use);
    ns_status status = NS_OK;
    for (int i = 0; i < NS_MIN(wanted, l->words.count) && counts[i].uses > 0 && status == NS_OK;
         i++)
        status = ns_scene_builder_add_name(builder, l->names, counts[i].text, err);
    free(counts);
    return status;
}

static ns_status apply_vocabulary(ns_scene_builder *builder, ns_lexicon *l, int32_t uses,
                                  int commonest, ns_diagnostic outside, ns_error *err)
{
    if (!l->words.texts)
        return NS_OK;
    if (l->names->names.count == 0)
        NS_TRY(take_commonest(builder, l, uses, commonest, err));
    int32_t *numbers = NS_NEW(int32_t, l->words.count);
    for (int i = 0; i < l->words.count; i++)
        numbers[i] = *ns_text_slot(&l->names->numbers, 0, l->words.texts[i]);
    for (int i = 0; i < l->aliases.count; i++) { /* for the names in detections */
        const char *alias = l->aliases.texts[i];
        *ns_text_slot(&l->names->numbers, 0, alias) = numbers[ns_lexicon_word(l, alias)];
    }
    for (int32_t i = 0, image; i < uses; i++) {
        int32_t *word = use_at(builder, l, i, &image);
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

ns_status ns_lexicons_apply(ns_lexicons *both, ns_scene_builder *builder, ns_error *err)
{
    NS_TRY(apply_vocabulary(builder, &both->classes, builder->annotated.count,
                            builder->settings->commonest_classes, NS_FOUND_UNKNOWN_CLASS, err));
    return apply_vocabulary(builder, &both->predicates, builder->relation_count,
                            builder->settings->commonest_predicates, NS_FOUND_UNKNOWN_PREDICATE,
                            err);
}

static void free_lexicon(ns_lexicon *l)
{
    ns_text_list_free(&l->words);
    ns_text_map_free(&l->numbers);
    ns_text_list_free(&l->aliases);
}

void ns_lexicons_free(ns_lexicons *both)
{
    free_lexicon(&both->classes);
    free_lexicon(&both->predicates);
}
