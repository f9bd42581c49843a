#include "io/fields.h"

#include <math.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "core/config_syntax.h"
#include "core/file.h"
#include "core/memory.h"
#include "core/text.h"

#define MAX_JSON (16 << 20)
#define DEEPEST_OBJECT 32
#define LONGEST_KEY 1000

/* Takes over the text. */
static ns_field *add(ns_fields *fields, const char *key, ns_field_type type, char *text,
                     double number)
{
    NS_GROW(fields->items, fields->count);
    ns_field *field = &fields->items[fields->count++];
    *field = (ns_field){.key = ns_format("%s", key), .type = type, .text = text, .number = number};
    return field;
}

static char *member_key(const char *parent, const char *name, size_t length)
{
    return ns_format("%.*s%s%.*s", LONGEST_KEY, parent, *parent ? "." : "", (int)length, name);
}

typedef struct {
    ns_fields *fields;
    char *keys[DEEPEST_OBJECT]; /* the current dotted key of each open object */
    int objects;
    int nesting; /* brackets open since the outermost array began, its own included */
    int values;  /* numbers in that array so far */
    bool is_matrix;
    const char *fault;
} json_reader;

static ns_field *open_array(const json_reader *reader)
{
    return &reader->fields->items[reader->fields->count - 1];
}

/* Takes over the text. */
static int on_value(json_reader *reader, ns_field_type type, char *text, double number)
{
    if (reader->objects == 0) {
        reader->fault = "expected an object";
    } else if (reader->nesting == 0) {
        add(reader->fields, reader->keys[reader->objects - 1], type, text, number);
        return 1;
    } else if (reader->nesting == 2 && type == NS_FIELD_NUMBER && reader->is_matrix) {
        ns_field *array = open_array(reader);
        NS_GROW(array->matrix, reader->values);
        array->matrix[reader->values++] = number;
    } else {
        reader->is_matrix = false;
    }
    free(text);
    return !reader->fault;
}

static int on_null(void *reader)
{
    return on_value(reader, NS_FIELD_NULL, NULL, NAN);
}

static int on_bool(void *reader, int value)
{
    return on_value(reader, NS_FIELD_NUMBER, ns_format(value ? "true" : "false"), value);
}

static int on_number(void *reader, const char *digits, size_t length)
{
    char *text = ns_format("%.*s", (int)length, digits);
    return on_value(reader, NS_FIELD_NUMBER, text, strtod(text, NULL));
}

static int on_string(void *reader, const unsigned char *text, size_t length)
{
    return on_value(reader, NS_FIELD_TEXT, ns_format("%.*s", (int)length, text), NAN);
}

static int on_object(void *context)
{
    json_reader *reader = context;
    if (reader->nesting > 0) {
        reader->nesting++;
        reader->is_matrix = false;
    } else if (reader->objects == DEEPEST_OBJECT) {
        reader->fault = "nested too deeply";
    } else {
        reader->objects++;
    }
    return !reader->fault;
}

static int on_key(void *context, const unsigned char *name, size_t length)
{
    json_reader *reader = context;
    if (reader->nesting == 0) {
        char **key = &reader->keys[reader->objects - 1];
        free(*key);
        *key = member_key(reader->objects > 1 ? key[-1] : "", (const char *)name, length);
    }
    return 1;
}

static int on_object_end(void *context)
{
    json_reader *reader = context;
    if (reader->nesting > 0)
        reader->nesting--;
    else
        reader->objects--;
    return 1;
}

static int on_array(void *context)
{
    json_reader *reader = context;
    if (reader->nesting == 0) {
        reader->values = 0;
        reader->is_matrix = true;
        on_value(reader, NS_FIELD_LIST, NULL, NAN);
    }
    reader->is_matrix &= ++reader->nesting <= 2;
    return !reader->fault;
}

static int on_array_end(void *context)
{
    json_reader *reader = context;
    ns_field *array = open_array(reader);
    if (--reader->nesting == 1 && reader->is_matrix) {
        if (array->rows++ == 0)
            array->columns = reader->values;
        reader->is_matrix = array->columns > 0 && reader->values == array->rows * array->columns;
    }
    if (!reader->is_matrix)
        array->rows = array->columns = 0;
    return 1;
}

static ns_status parse_json(ns_fields *fields, const char *text, int *line, ns_error *err)
{
    static const yajl_callbacks callbacks = {on_null,       on_bool,   NULL,        NULL,
                                             on_number,     on_string, on_object,   on_key,
                                             on_object_end, on_array,  on_array_end};
    json_reader reader = {.fields = fields};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &reader);
    if (!parser)
        ns_fatal("out of memory");
    /* Paths and host names need not be UTF-8. */
    yajl_config(parser, yajl_dont_validate_strings, 1);
    bool parsed = yajl_parse(parser, (const unsigned char *)text, strlen(text)) == yajl_status_ok;
    size_t consumed = yajl_get_bytes_consumed(parser);
    *line = 1;
    for (size_t i = 0; i < consumed; i++)
        *line += text[i] == '\n';
    ns_status status = NS_OK;
    if (!parsed || yajl_complete_parse(parser) != yajl_status_ok) {
        unsigned char *cause = yajl_get_error(parser, 0, NULL, 0);
        const char *fault = reader.fault ? reader.fault : parsed ? "cut off" : (const char *)cause;
        status = ns_fail(err, NS_BAD_INPUT, "%.*s", (int)strcspn(fault, "\n"), fault);
        yajl_free_error(parser, cause);
    }
    yajl_free(parser);
    for (int i = 0; i < DEEPEST_OBJECT; i++)
        free(reader.keys[i]);
    return status;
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
            char *inner = member_key(key, name, strlen(name));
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
    char *bytes;
    size_t size;
    NS_TRY(ns_read_file(path, MAX_JSON, &bytes, &size, err));
    int line, mark = strncmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    ns_status status = NS_OK;
    if (strlen(bytes) < size)
        status = ns_fail(err, NS_BAD_INPUT, "%s: has NUL bytes; it is damaged or not UTF-8", path);
    else if (parse_json(fields, bytes + mark, &line, err) != NS_OK)
        status = ns_fail(err, NS_BAD_INPUT, "%s:%d: %s", path, line, err->message);
    free(bytes);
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
            add(fields, field->key, field->type, ns_format("%s", field->text), field->number);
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
