#include "io/fields.h"

#include <math.h>
#include <string.h>

#include "core/config_syntax.h"
#include "core/memory.h"
#include "core/text.h"
#include "core/text_file.h"
#include "io/json_stream.h"

#define MAX_JSON (16 << 20)
#define LONGEST_KEY 1000

static char *copy(const char *text)
{
    return ns_duplicate(text, (int64_t)strlen(text) + 1, 1);
}

/* Takes over the text. */
static ns_field *add(ns_fields *fields, const char *key, ns_field_type type, char *text,
                     double number)
{
    NS_GROW(fields->items, fields->count);
    ns_field *field = &fields->items[fields->count++];
    *field = (ns_field){.key = copy(key), .type = type, .text = text, .number = number};
    return field;
}

static char *member_key(const char *parent, const char *name)
{
    return ns_format("%.*s%s%s", LONGEST_KEY, parent, *parent ? "." : "", name);
}

static bool is_matrix(const ns_json_value *array)
{
    NS_JSON_EACH(row, array)
    {
        if (row->type != NS_JSON_ARRAY || row->count == 0 || row->count != array->first->count)
            return false;
        NS_JSON_EACH(cell, row)
        {
            if (cell->type != NS_JSON_NUMBER && cell->type != NS_JSON_BOOL)
                return false;
        }
    }
    return array->first != NULL;
}

static void take_matrix(ns_field *field, const ns_json_value *array)
{
    if (!is_matrix(array))
        return;
    field->rows = array->count;
    field->columns = array->first->count;
    double *to = field->matrix = NS_NEW(double, (int64_t)field->rows * field->columns);
    NS_JSON_EACH(row, array)
    {
        NS_JSON_EACH(cell, row)
        {
            *to++ = cell->number;
        }
    }
}

static void add_json(ns_fields *fields, const char *parent, const ns_json_value *value)
{
    char *key = member_key(parent, value->key);
    switch (value->type) {
    case NS_JSON_NULL:
        add(fields, key, NS_FIELD_NULL, NULL, NAN);
        break;
    case NS_JSON_BOOL:
        add(fields, key, NS_FIELD_NUMBER, copy(value->number != 0 ? "true" : "false"),
            value->number);
        break;
    case NS_JSON_NUMBER:
        add(fields, key, NS_FIELD_NUMBER, copy(value->text), value->number);
        break;
    case NS_JSON_TEXT:
        add(fields, key, NS_FIELD_TEXT, copy(value->text), NAN);
        break;
    case NS_JSON_ARRAY:
        take_matrix(add(fields, key, NS_FIELD_LIST, NULL, NAN), value);
        break;
    case NS_JSON_OBJECT:
        NS_JSON_EACH(member, value)
        {
            add_json(fields, key, member);
        }
    }
    free(key);
}

static ns_status add_member(void *fields, const ns_json_value *member, int64_t index, ns_error *err)
{
    (void)index;
    (void)err;
    add_json(fields, "", member);
    return NS_OK;
}

static double setting_number(const config_setting_t *setting)
{
    switch (config_setting_type(setting)) {
    case CONFIG_TYPE_FLOAT:
        return config_setting_get_float(setting);
    case CONFIG_TYPE_BOOL:
        return config_setting_get_bool(setting);
    case CONFIG_TYPE_INT:
    case CONFIG_TYPE_INT64:
        return (double)config_setting_get_int64(setting);
    default:
        return NAN;
    }
}

static void write_setting(FILE *out, const config_setting_t *setting)
{
    if (config_setting_is_aggregate(setting)) {
        fputc('[', out);
        for (int i = 0; i < config_setting_length(setting); i++) {
            const config_setting_t *element = config_setting_get_elem(setting, (unsigned)i);
            fputs(i ? ", " : "", out);
            if (config_setting_name(element))
                fprintf(out, "%s = ", config_setting_name(element));
            write_setting(out, element);
        }
        fputc(']', out);
    } else if (config_setting_type(setting) == CONFIG_TYPE_STRING) {
        fputs(config_setting_get_string(setting), out);
    } else if (config_setting_type(setting) == CONFIG_TYPE_BOOL) {
        fputs(config_setting_get_bool(setting) ? "true" : "false", out);
    } else {
        fputs(ns_real_text(setting_number(setting)).text, out);
    }
}

static void add_setting(ns_fields *fields, const char *key, const config_setting_t *setting)
{
    if (config_setting_is_group(setting)) {
        for (int i = 0; i < config_setting_length(setting); i++) {
            const config_setting_t *member = config_setting_get_elem(setting, (unsigned)i);
            const char *name = config_setting_name(member);
            char *inner = member_key(key, name);
            add_setting(fields, inner, member);
            free(inner);
        }
        return;
    }
    ns_text_builder text;
    write_setting(ns_text_begin(&text), setting);
    double number = setting_number(setting);
    ns_field_type type = config_setting_is_aggregate(setting) ? NS_FIELD_LIST
                         : isnan(number)                      ? NS_FIELD_TEXT
                                                              : NS_FIELD_NUMBER;
    add(fields, key, type, ns_text_end(&text), number);
}

static int by_key(const void *a, const void *b)
{
    return strcmp(((const ns_field *)a)->key, ((const ns_field *)b)->key);
}

static ns_status finish(ns_fields *fields, const char *path, ns_status status, ns_error *err)
{
    if (status == NS_OK && fields->count == 0)
        status = ns_fail(err, NS_BAD_INPUT, "%s: holds no keys", path);
    if (status == NS_OK)
        qsort(fields->items, (size_t)fields->count, sizeof(ns_field), by_key);
    else
        ns_fields_free(fields);
    return status;
}

ns_status ns_fields_read_json(ns_fields *fields, const char *path, ns_error *err)
{
    *fields = (ns_fields){0};
    char *text;
    NS_TRY(ns_read_text_file(path, MAX_JSON, NS_GENERATED_TEXT, &text, err));
    ns_status status = ns_json_members(path, text, add_member, fields, err);
    free(text);
    return finish(fields, path, status, err);
}

ns_status ns_fields_read_config(ns_fields *fields, const char *path, ns_error *err)
{
    *fields = (ns_fields){0};
    config_t tree;
    config_init(&tree);
    ns_status status = ns_config_parse_file(&tree, path, err);
    if (status == NS_OK)
        add_setting(fields, "", config_root_setting(&tree));
    config_destroy(&tree);
    return finish(fields, path, status, err);
}

void ns_fields_add_missing(ns_fields *fields, const char *config_text)
{
    config_t tree;
    config_init(&tree);
    ns_fields all = {0};
    if (ns_config_parse(&tree, config_text, &(int){0}, &(ns_error){""}) == NS_OK)
        add_setting(&all, "", config_root_setting(&tree));
    config_destroy(&tree);
    ns_fields own = *fields;
    for (int i = 0; i < all.count; i++) {
        const ns_field *field = &all.items[i];
        own.items = fields->items;
        if (own.count == 0 || !ns_field_find(&own, field->key))
            add(fields, field->key, field->type, copy(field->text), field->number);
    }
    if (fields->count > 0)
        qsort(fields->items, (size_t)fields->count, sizeof(ns_field), by_key);
    ns_fields_free(&all);
}

void ns_fields_free(ns_fields *fields)
{
    for (int i = 0; i < fields->count; i++) {
        free(fields->items[i].key);
        free(fields->items[i].text);
        free(fields->items[i].matrix);
    }
    free(fields->items);
    *fields = (ns_fields){0};
}

const ns_field *ns_field_find(const ns_fields *fields, const char *key)
{
    if (fields->count == 0)
        return NULL;
    return bsearch(&(ns_field){.key = (char *)key}, fields->items, (size_t)fields->count,
                   sizeof(ns_field), by_key);
}

const char *ns_field_text(const ns_fields *fields, const char *key)
{
    const ns_field *field = ns_field_find(fields, key);
    return field ? field->text : NULL;
}

double ns_field_number(const ns_fields *fields, const char *key)
{
    const ns_field *field = ns_field_find(fields, key);
    return field ? field->number : NAN;
}
