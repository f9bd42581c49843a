#include "neurorule/open_vocabulary.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/text.h"
#include "core/text_map.h"
#include "io/json_stream.h"
#include "io/lines.h"

const ns_key ns_open_keys[] = {
    {"open.embeddings", NS_KEY_PATH, .default_value = "",
     .meaning = "A JSON file with a text embedding for each class and predicate."},
    {"open.split", NS_KEY_PATH, .default_value = "",
     .meaning = "A file of the names that are held out of training, for zero-shot tests. It needs "
                "`open.embeddings`."},
    {"open.seen_cost", NS_KEY_REAL, "0.01", .high = 1, .former = "0",
     .meaning = "Calibrated stacking: unseen predicates get the highest offset that costs the seen "
                "ones at most this much R@50 on validation. 0: no offset."},
    {"open.warm_up", NS_KEY_REAL, "0.15", .high = 1, .former = "0",
     .meaning = "With embeddings, the learning rates rise from 0 over at least this share of the "
                "first two phases. The names' vectors share a direction, along which a high rate "
                "can otherwise ruin perception in its first steps."},
    {0},
};

ns_status ns_open_vocabulary_settings_read(ns_open_vocabulary_settings *settings,
                                           const ns_config *config, ns_error *err)
{
    settings->embeddings = ns_config_text(config, "open.embeddings");
    settings->split = ns_config_text(config, "open.split");
    settings->seen_cost = ns_config_real(config, "open.seen_cost");
    settings->warm_up = ns_config_real(config, "open.warm_up");
    if (*settings->split && !*settings->embeddings)
        return ns_config_fail(config, "open.split", err,
                              "needs open.embeddings, which tools/embed_names.py makes");
    return NS_OK;
}

enum { CLASSES, PREDICATES, KINDS };

/* The classes or the predicates, while they are read. */
typedef struct {
    const char *singular, *plural;
    const ns_names *names;
    ns_open_names *open;
    bool *has_vector;
    ns_text_list unused_names; /* in the embeddings but not in the vocabulary */
} name_kind;

typedef struct {
    const char *path;
    int size;
    name_kind kinds[KINDS];
} reader;

/* Messages give the cause alone. */
static ns_status read_unit_vector(float *vector, int size, const ns_json_value *array,
                                  ns_error *err)
{
    if (array->count != size)
        return ns_fail(err, NS_BAD_INPUT, "has %s, but the vectors before it have %d",
                       ns_plural(array->count, "number").text, size);
    double squares = 0;
    int i = 0;
    NS_JSON_EACH(item, array)
    {
        vector[i] = ns_json_is_numeric(item) ? (float)item->number : NAN;
        if (!isfinite(vector[i]))
            return ns_fail(err, NS_BAD_INPUT, "element %d is %s", i + 1,
                           item->type == NS_JSON_NUMBER ? "too large" : "not a number");
        squares += (double)vector[i] * vector[i];
        i++;
    }
    if (squares == 0)
        return ns_fail(err, NS_BAD_INPUT, "the vector is all zeros, so it has no direction");
    for (i = 0; i < size; i++)
        vector[i] = (float)(vector[i] / sqrt(squares));
    return NS_OK;
}

/* Messages give the cause alone. */
static ns_status store_vector(reader *r, name_kind *kind, int number, const ns_json_value *array,
                              ns_error *err)
{
    if (kind->has_vector[number])
        return ns_fail(err, NS_BAD_INPUT, "appears twice");
    kind->has_vector[number] = true;
    if (array->type != NS_JSON_ARRAY)
        return ns_fail(err, NS_BAD_INPUT, "is %s; expected an array of numbers",
                       ns_json_type_names[array->type]);
    if (array->count == 0 || array->count > NS_MAX_TEXT_SIZE)
        return ns_fail(err, NS_BAD_INPUT, "has %d numbers; expected 1 to %d", array->count,
                       NS_MAX_TEXT_SIZE);
    if (array->first->type == NS_JSON_ARRAY)
        return ns_fail(err, NS_BAD_INPUT, "is an array of arrays; expected one array of numbers");
    if (r->size == 0)
        r->size = array->count;
    if (!kind->open->vectors)
        kind->open->vectors = NS_NEW(float, (int64_t)r->size * kind->names->count);
    return read_unit_vector(kind->open->vectors + (int64_t)number * r->size, r->size, array, err);
}

static ns_status read_member(reader *r, name_kind *kind, const ns_json_value *member, ns_error *err)
{
    int number = ns_name_number(kind->names, member->key);
    if (number < 0)
        ns_text_list_add(&kind->unused_names, member->key);
    else if (store_vector(r, kind, number, member, err) != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "%s: %s \"%s\": %s", r->path, kind->singular, member->key,
                       err->message);
    return NS_OK;
}

static ns_status read_class(void *owner, const ns_json_value *member, int64_t index NS_UNUSED,
                            ns_error *err)
{
    reader *r = owner;
    return read_member(r, &r->kinds[CLASSES], member, err);
}

static ns_status read_predicate(void *owner, const ns_json_value *member, int64_t index NS_UNUSED,
                                ns_error *err)
{
    reader *r = owner;
    return read_member(r, &r->kinds[PREDICATES], member, err);
}

static const char *nearest_name(const char *word, ns_names names)
{
    ns_suggestion suggestion = {.word = word};
    for (int i = 0; i < names.count; i++)
        ns_suggest(&suggestion, names.names[i]);
    return suggestion.nearest;
}

static ns_status check_complete(const char *path, const name_kind *kind, ns_error *err)
{
    const char *first = NULL;
    int missing = 0;
    for (int i = 0; i < kind->names->count; i++) {
        if (!kind->has_vector[i] && missing++ == 0)
            first = kind->names->names[i];
    }
    if (!first)
        return NS_OK;
    ns_error_set(err, "%s: no vector for the %s \"%s\"", path, kind->singular, first);
    if (missing > 1)
        ns_error_set(err, "%s and %d more", err->message, missing - 1);
    const char *nearest = nearest_name(first, ns_text_list_view(&kind->unused_names));
    if (nearest)
        ns_error_set(err, "%s; the nearest unused name there is \"%s\"", err->message, nearest);
    return NS_BAD_INPUT;
}

static ns_status read_embeddings(reader *r, ns_error *err)
{
    static const ns_json_section sections[] = {{"classes", NS_JSON_OBJECT, true, read_class},
                                               {"predicates", NS_JSON_OBJECT, true, read_predicate},
                                               {0}};
    for (int k = 0; k < KINDS; k++)
        r->kinds[k].has_vector = NS_NEW(bool, r->kinds[k].names->count);
    ns_status status = ns_json_sections(r->path, sections, r, err);
    for (int k = 0; k < KINDS; k++) {
        if (status == NS_OK)
            status = check_complete(r->path, &r->kinds[k], err);
        free(r->kinds[k].has_vector);
        ns_text_list_free(&r->kinds[k].unused_names);
    }
    return status;
}

/* Messages give the cause alone. */
static ns_status hold_out(const name_kind *kind, const name_kind *other, const char *name,
                          ns_error *err)
{
    int number = ns_name_number(kind->names, name);
    if (number < 0 && ns_name_number(other->names, name) >= 0)
        return ns_fail(err, NS_BAD_INPUT, "\"%s\" is a %s, not a %s", name, other->singular,
                       kind->singular);
    if (number < 0)
        return ns_fail(err, NS_BAD_INPUT, "unknown %s \"%s\"; did you mean \"%s\"?", kind->singular,
                       name, nearest_name(name, *kind->names));
    if (!kind->open->held_out)
        kind->open->held_out = NS_NEW(bool, kind->names->count);
    kind->open->held_out[number] = true;
    if (!memchr(kind->open->held_out, false, (size_t)kind->names->count))
        return ns_fail(err, NS_BAD_INPUT, "this holds out the last of the %s; training needs one",
                       kind->plural);
    return NS_OK;
}

/* Messages give the cause alone. */
static ns_status read_split_line(const name_kind *kinds, char *line, ns_error *err)
{
    if (!*line || *line == '#')
        return NS_OK;
    for (int k = 0; k < KINDS; k++) {
        size_t length = strlen(kinds[k].singular);
        if (strncasecmp(line, kinds[k].singular, length) != 0)
            continue;
        char *colon = ns_trim(line + length);
        if (colon[0] == ':' && colon[1])
            return hold_out(&kinds[k], &kinds[KINDS - 1 - k], ns_trim(colon + 1), err);
    }
    return ns_fail(err, NS_BAD_INPUT, "expected \"class: NAME\" or \"predicate: NAME\", not: %s",
                   line);
}

static ns_status read_split(const name_kind *kinds, const char *path, ns_error *err)
{
    char *text;
    NS_TRY(ns_read_text(path, &text, err));
    ns_status status = NS_OK;
    char *rest = text, *line;
    for (int number = 1; status == NS_OK && (line = ns_next_line(&rest)); number++) {
        if (read_split_line(kinds, ns_trim(line), err) != NS_OK)
            status = ns_fail(err, NS_BAD_INPUT, "%s:%d: %s", path, number, err->message);
    }
    free(text);
    if (status == NS_OK && !kinds[CLASSES].open->held_out && !kinds[PREDICATES].open->held_out)
        return ns_fail(err, NS_BAD_INPUT, "%s: holds out no name", path);
    return status;
}

ns_status ns_open_vocabulary_read(ns_open_vocabulary *open, ns_open_vocabulary_settings settings,
                                  const ns_scene_vocabulary *vocabulary, ns_error *err)
{
    *open = (ns_open_vocabulary){0};
    reader r = {.path = settings.embeddings,
                .kinds = {{"class", "classes", &vocabulary->classes, &open->classes},
                          {"predicate", "predicates", &vocabulary->predicates, &open->predicates}}};
    if (*settings.split)
        NS_TRY(read_split(r.kinds, settings.split, err));
    if (*r.path)
        NS_TRY(read_embeddings(&r, err));
    open->size = r.size;
    return NS_OK;
}

void ns_open_vocabulary_free(ns_open_vocabulary *open)
{
    free(open->classes.vectors);
    free(open->classes.held_out);
    free(open->predicates.vectors);
    free(open->predicates.held_out);
    *open = (ns_open_vocabulary){0};
}
