#include "core/config.h"

#include <string.h>

#include "core/config_syntax.h"
#include "core/config_value.h"
#include "core/file.h"
#include "core/memory.h"
#include "core/random.h"
#include "core/text.h"
#include "core/text_file.h"

#define MAX_INCLUDES 32
#define MAX_FILLING (1 << 20)

struct ns_config {
    ns_config_value *values;
    int count;
    char *path;   /* the file read last, blamed for defaults and for missing keys; or NULL */
    int includes; /* followed so far; the limit also ends a cycle */
    bool ignores_unknown;
};

static ns_config_value *find(const ns_config *config, const char *name)
{
    for (int i = 0; i < config->count; i++) {
        if (strcmp(config->values[i].key->name, name) == 0)
            return &config->values[i];
    }
    return NULL;
}

static bool is_inside(const char *name, const char *group)
{
    size_t length = strlen(group);
    return strncmp(name, group, length) == 0 && name[length] == '.';
}

static bool is_group(const ns_config *config, const char *name)
{
    for (int i = 0; i < config->count; i++) {
        if (is_inside(config->values[i].key->name, name))
            return true;
    }
    return false;
}

/* The value that `name` would be a member of. */
static ns_config_value *find_owner(const ns_config *config, const char *name)
{
    for (int i = 0; i < config->count; i++) {
        const ns_key *key = config->values[i].key;
        if (ns_key_has_members(key) && is_inside(name, key->name))
            return &config->values[i];
    }
    return NULL;
}

static ns_status unknown_key(const ns_config *config, const char *origin, const char *name,
                             ns_error *err)
{
    if (config->ignores_unknown)
        return NS_OK;
    ns_suggestion suggestion = {.word = name};
    for (int i = 0; i < config->count; i++)
        ns_suggest(&suggestion, config->values[i].key->name);
    return ns_fail(err, NS_BAD_INPUT, "%s: unknown key %.120s; did you mean %s?", origin, name,
                   suggestion.nearest);
}

/* From now on the file is the origin of the key that it fills. */
static ns_status fill_from_file(const ns_config *config, ns_config_value *path, ns_error *err)
{
    char *text;
    NS_TRY(ns_read_text_file(path->text, MAX_FILLING, NS_CONFIG_TEXT, &text, err));
    ns_config_value *filled = find(config, path->key->fills);
    ns_status status = ns_value_from_text(filled, text, NULL, err);
    free(text);
    free(filled->origin);
    filled->origin = path->text;
    path->text = ns_format("%s", "");
    return status;
}

static ns_status note_origin(const ns_config *config, ns_config_value *value, const char *origin,
                             ns_status converted, ns_error *err)
{
    free(value->origin);
    value->origin = ns_format("%s", origin);
    if (converted == NS_OK && value->key->fills && *value->text)
        converted = fill_from_file(config, value, err);
    return converted == NS_OK ? NS_OK : ns_config_blame(config, value->key->name, err);
}

static ns_status read_file(ns_config *config, const char *path, const char *group, ns_error *err);
static ns_status apply_group(ns_config *config, const config_setting_t *settings, const char *group,
                             const char *file, ns_error *err);

static ns_status follow_include(ns_config *config, const config_setting_t *setting,
                                const char *group, const char *file, const char *origin,
                                ns_error *err)
{
    const char *target = config_setting_get_string(setting);
    if (!target)
        return ns_fail(err, NS_BAD_INPUT, "%s: @include needs a path in quotes", origin);
    if (++config->includes > MAX_INCLUDES)
        return ns_fail(err, NS_BAD_INPUT, "%s: more than %d includes; does a file include itself?",
                       origin, MAX_INCLUDES);
    char *path = ns_path_beside(file ? file : "", target);
    ns_status status;
    if (ns_check_slashes(target, path, err) != NS_OK)
        status = ns_fail(err, NS_BAD_INPUT, "%s: @include: %s", origin, err->message);
    else if (ns_exists(path))
        status = read_file(config, path, group, err);
    else
        status =
            ns_fail(err, NS_BAD_INPUT, "%s: the included file %s does not exist", origin, path);
    free(path);
    return status;
}

static ns_status apply(ns_config *config, const config_setting_t *setting, const char *name,
                       const char *file, const char *origin, ns_error *err)
{
    ns_config_value *value = find(config, name);
    if (value)
        return note_origin(config, value, origin, ns_value_from_setting(value, setting, file, err),
                           err);
    if ((value = find_owner(config, name)) != NULL) {
        const char *member = name + strlen(value->key->name) + 1;
        return note_origin(config, value, origin, ns_value_set_member(value, member, setting, err),
                           err);
    }
    if (config_setting_is_group(setting) &&
        (is_group(config, name) || config_setting_length(setting) > 0))
        return apply_group(config, setting, name, file, err);
    if (is_group(config, name))
        return ns_fail(err, NS_BAD_INPUT, "%s: %s: expected a group of keys in { }", origin, name);
    return unknown_key(config, origin, name, err);
}

static ns_status apply_group(ns_config *config, const config_setting_t *settings, const char *group,
                             const char *file, ns_error *err)
{
    ns_status status = NS_OK;
    for (int i = 0; status == NS_OK && i < config_setting_length(settings); i++) {
        const config_setting_t *setting = config_setting_get_elem(settings, i);
        const char *own = config_setting_name(setting);
        char *name = ns_format("%s%s%s", group, *group ? "." : "", own);
        char *origin = file ? ns_format("%s:%u", file, config_setting_source_line(setting))
                            : ns_format("--set");
        if (ns_is_include(setting))
            status = follow_include(config, setting, group, file, origin, err);
        else
            status = apply(config, setting, name, file, origin, err);
        free(name);
        free(origin);
    }
    return status;
}

static ns_status read_file(ns_config *config, const char *path, const char *group, ns_error *err)
{
    config_t tree;
    config_init(&tree);
    ns_status status = ns_config_parse_file(&tree, path, err);
    if (status == NS_OK)
        status = apply_group(config, config_root_setting(&tree), group, path, err);
    config_destroy(&tree);
    return status;
}

ns_status ns_config_apply(ns_config *config, const char *name, const config_setting_t *setting,
                          const char *file, ns_error *err)
{
    if (!*name)
        return apply_group(config, setting, name, file, err);
    char *origin = ns_format("%s:%u", file, config_setting_source_line(setting));
    ns_status status = apply(config, setting, name, file, origin, err);
    free(origin);
    return status;
}

ns_status ns_config_read(ns_config *config, const char *path, ns_error *err)
{
    free(config->path);
    config->path = ns_format("%s", path);
    config->includes = 0;
    return read_file(config, path, "", err);
}

ns_status ns_config_read_string(ns_config *config, const char *text, const char *path,
                                ns_error *err)
{
    config_t tree;
    config_init(&tree);
    int line;
    ns_status status = ns_config_parse(&tree, text, &line, err) == NS_OK
                           ? apply_group(config, config_root_setting(&tree), "", path, err)
                           : ns_fail(err, NS_BAD_INPUT, "%s:%d: %s", path, line, err->message);
    config_destroy(&tree);
    return status;
}

static ns_status assign(ns_config *config, const char *name, const char *text, ns_error *err)
{
    ns_config_value *value = find(config, name), *owner = find_owner(config, name);
    if (!value && !owner && !is_group(config, name))
        return unknown_key(config, "--set", name, err);
    if (value && ns_key_is_textual(value->key) && text[0] != '"')
        return note_origin(config, value, "--set", ns_value_from_text(value, text, NULL, err), err);
    if (owner && owner->key->type == NS_KEY_NAMED_TEXT && text[0] != '"') {
        const char *member = name + strlen(owner->key->name) + 1;
        return note_origin(config, owner, "--set",
                           ns_value_set_text_member(owner, member, text, err), err);
    }

    char *source = ns_format("value = %s", text);
    config_t tree;
    config_init(&tree);
    int line;
    ns_status status = ns_config_parse(&tree, source, &line, err);
    const config_setting_t *root = config_root_setting(&tree);
    if (status == NS_OK && config_setting_length(root) == 1) {
        status = apply(config, config_setting_get_elem(root, 0), name, NULL, "--set", err);
    } else {
        const char *example = value ? value->key->default_value
                              : owner && owner->key->type == NS_KEY_NAMED ? "3 or [\"a\", \"b\"]"
                                                                          : NULL;
        status = ns_fail(err, NS_BAD_INPUT, "--set: %s: cannot read \"%.120s\" as its value%s%s",
                         name, text, example ? "; expected one like " : "", example ? example : "");
    }
    config_destroy(&tree);
    free(source);
    return status;
}

ns_status ns_config_set(ns_config *config, const char *assignment, ns_error *err)
{
    const char *equals = strchr(assignment, '=');
    size_t length = strcspn(assignment, " =");
    if (equals != assignment + length + strspn(assignment + length, " "))
        return ns_fail(err, NS_BAD_INPUT, "--set %.120s: expected KEY=VALUE", assignment);
    char *name = ns_format("%.*s", (int)length, assignment);
    ns_status status = assign(config, name, equals + 1 + strspn(equals + 1, " "), err);
    free(name);
    return status;
}

void ns_config_set_text(ns_config *config, const char *name, const char *text)
{
    ns_config_value *value = find(config, name);
    ns_error err;
    if (!value || ns_value_from_text(value, text, NULL, &err) != NS_OK)
        ns_fatal("bug: %s is no key for text", name);
}

bool ns_config_is_set(const ns_config *config, const char *name)
{
    const ns_config_value *value = find(config, name);
    if (!value)
        ns_fatal("bug: no key %s", name);
    return value->origin != NULL;
}

bool ns_config_is_assigned(const ns_config *config, const char *name)
{
    return ns_config_is_set(config, name) && strcmp(find(config, name)->origin, "--set") == 0;
}

void ns_config_set_default(ns_config *config, const char *name, const char *text)
{
    if (ns_config_is_set(config, name))
        return;
    ns_error err;
    if (assign(config, name, text, &err) != NS_OK)
        ns_fatal("bug in a default: %s", err.message);
    ns_config_value *value = find(config, name);
    free(value->origin);
    value->origin = NULL;
}

void ns_config_use_former(ns_config *config)
{
    for (int i = 0; i < config->count; i++) {
        const ns_key *key = config->values[i].key;
        if (key->former)
            ns_config_set_default(config, key->name, key->former);
    }
}

void ns_config_ignore_unknown_keys(ns_config *config)
{
    config->ignores_unknown = true;
}

bool ns_config_has(const ns_config *config, const char *name)
{
    return find(config, name) != NULL;
}

ns_config *ns_config_new(void)
{
    return NS_NEW(ns_config, 1);
}

static void declare_key(ns_config *config, const ns_key *key)
{
    NS_GROW(config->values, config->count);
    config->values[config->count++] = (ns_config_value){.key = key};
    if (key->default_value)
        ns_config_set_default(config, key->name, key->default_value);
}

void ns_config_declare(ns_config *config, const ns_key *table)
{
    for (const ns_key *key = table; key->name; key++)
        declare_key(config, key);
}

ns_config *ns_config_new_like(const ns_config *config)
{
    ns_config *copy = ns_config_new();
    for (int i = 0; i < config->count; i++)
        declare_key(copy, config->values[i].key);
    return copy;
}

ns_config *ns_config_copy(const ns_config *config)
{
    ns_config *copy = ns_config_new();
    copy->path = config->path ? ns_format("%s", config->path) : NULL;
    for (; copy->count < config->count; copy->count++) {
        NS_GROW(copy->values, copy->count);
        copy->values[copy->count] = ns_value_copy(&config->values[copy->count]);
    }
    return copy;
}

void ns_config_free(ns_config *config)
{
    if (!config)
        return;
    for (int i = 0; i < config->count; i++) {
        ns_value_clear(&config->values[i]);
        free(config->values[i].origin);
    }
    free(config->values);
    free(config->path);
    free(config);
}

ns_status ns_config_complete(const ns_config *config, ns_error *err)
{
    for (int i = 0; i < config->count; i++) {
        if (!config->values[i].present)
            return ns_fail(err, NS_BAD_INPUT, "%s: the key %s is missing",
                           config->path ? config->path : "config", config->values[i].key->name);
    }
    return NS_OK;
}

static const ns_config_value *typed(const ns_config *config, const char *name, ns_key_type first,
                                    ns_key_type last)
{
    const ns_config_value *value = find(config, name);
    if (!value || value->key->type < first || value->key->type > last)
        ns_fatal("bug: no key %s of that type", name);
    return value;
}

int64_t ns_config_int(const ns_config *config, const char *name)
{
    return typed(config, name, NS_KEY_INT, NS_KEY_INT)->integer;
}

double ns_config_real(const ns_config *config, const char *name)
{
    return typed(config, name, NS_KEY_REAL, NS_KEY_REAL)->real;
}

bool ns_config_bool(const ns_config *config, const char *name)
{
    return typed(config, name, NS_KEY_BOOL, NS_KEY_BOOL)->integer != 0;
}

const char *ns_config_text(const ns_config *config, const char *name)
{
    return typed(config, name, NS_KEY_TEXT, NS_KEY_CHOICE)->text;
}

int ns_config_choice(const ns_config *config, const char *name)
{
    return (int)typed(config, name, NS_KEY_CHOICE, NS_KEY_CHOICE)->integer;
}

const ns_int_table *ns_config_table(const ns_config *config, const char *name)
{
    return &typed(config, name, NS_KEY_LIST, NS_KEY_NAMED_TEXT)->table;
}

char *ns_config_value_text(const ns_config *config, const char *name)
{
    return ns_value_text(typed(config, name, NS_KEY_INT, NS_KEY_NAMED_TEXT));
}

ns_status ns_config_blame(const ns_config *config, const char *name, ns_error *err)
{
    const char *origin = typed(config, name, NS_KEY_INT, NS_KEY_NAMED_TEXT)->origin;
    bool assigned = ns_config_is_assigned(config, name);
    const char *place = origin && !assigned ? origin : config->path;
    return ns_fail(err, NS_BAD_INPUT, "%s%s%s%s: %s", place ? place : "", place ? ": " : "",
                   assigned ? "--set " : "", name, err->message);
}

/* Writes the keys under a prefix such as "" or "egp.", each group where its first key stands. */
static void write_group(const ns_config *config, const char *prefix, int length, int indent,
                        FILE *out)
{
    for (int i = 0; i < config->count; i++) {
        const char *name = config->values[i].key->name;
        if (strncmp(name, prefix, (size_t)length) != 0)
            continue;
        const char *own = name + length, *dot = strchr(own, '.');
        if (!dot) {
            char *text = ns_value_text(&config->values[i]);
            fprintf(out, "%*s%s = %s;\n", indent, "", own, text);
            free(text);
            continue;
        }
        int inner = (int)(dot + 1 - name), first = 0;
        while (strncmp(config->values[first].key->name, name, (size_t)inner) != 0)
            first++;
        if (first == i) {
            fprintf(out, "%*s%.*s = {\n", indent, "", (int)(dot - own), own);
            write_group(config, name, inner, indent + 4, out);
            fprintf(out, "%*s};\n", indent, "");
        }
    }
}

void ns_config_write(const ns_config *config, FILE *out)
{
    write_group(config, "", 0, 0, out);
}

const ns_key *ns_config_key(const ns_config *config, int index)
{
    return index < config->count ? config->values[index].key : NULL;
}

bool ns_key_matches(const char *name, const char *patterns)
{
    for (const char *at = patterns; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " *");
        if (strncmp(name, at, length) == 0 && (at[length] == '*' || !name[length]))
            return true;
        at += strcspn(at, " ");
    }
    return false;
}

uint64_t ns_config_hash(const ns_config *config, ns_key_filter *counts)
{
    uint64_t hash = 0;
    for (const ns_config_value *value = config->values; value < config->values + config->count;
         value++) {
        if (!counts(value->key))
            continue;
        char *text = ns_value_text(value);
        hash = ns_hash(hash, value->key->name, strlen(value->key->name) + 1);
        hash = ns_hash(hash, text, strlen(text) + 1);
        free(text);
    }
    return hash;
}

bool ns_config_same(const ns_config *a, const ns_config *b, const char *name)
{
    char *first = ns_config_value_text(a, name), *second = ns_config_value_text(b, name);
    bool same = strcmp(first, second) == 0;
    free(first);
    free(second);
    return same;
}

char *ns_config_differences(const ns_config *a, const ns_config *b, ns_key_filter *counts)
{
    char *list = NULL;
    for (int i = 0; i < a->count; i++) {
        const char *name = a->values[i].key->name;
        if (!counts(a->values[i].key))
            continue;
        char *before = ns_value_text(&a->values[i]), *after = ns_value_text(&b->values[i]);
        if (strcmp(before, after) != 0) {
            char *longer = ns_format("%s%s%s (%.80s, now %.80s)", list ? list : "",
                                     list ? ", " : "", name, before, after);
            free(list);
            list = longer;
        }
        free(before);
        free(after);
    }
    return list;
}
