#include "io/json.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <yajl/yajl_gen.h>

#include "core/memory.h"
#include "core/printable.h"

/* A path or a name need not be UTF-8, as JSON must. */
static void put_string(ns_json *json, const char *text)
{
    if (!text ||
        yajl_gen_string(json, (const unsigned char *)text, strlen(text)) != yajl_gen_invalid_string)
        return;
    char *printable = ns_printable(text);
    yajl_gen_string(json, (const unsigned char *)printable, strlen(printable));
    free(printable);
}

ns_json *ns_json_new(bool indented)
{
    ns_json *json = yajl_gen_alloc(NULL);
    if (!json)
        ns_fatal("out of memory");
    yajl_gen_config(json, yajl_gen_beautify, (int)indented);
    yajl_gen_config(json, yajl_gen_validate_utf8, 1);
    yajl_gen_config(json, yajl_gen_indent_string, "  ");
    yajl_gen_map_open(json);
    return json;
}

char *ns_json_finish(ns_json *json)
{
    const unsigned char *buffer;
    size_t length;
    yajl_gen_map_close(json);
    yajl_gen_get_buf(json, &buffer, &length);
    char *text = ns_duplicate(buffer, (int64_t)length + 1, 1);
    yajl_gen_free(json);
    return text;
}

void ns_json_object(ns_json *json, const char *key)
{
    put_string(json, key);
    yajl_gen_map_open(json);
}

void ns_json_end_object(ns_json *json)
{
    yajl_gen_map_close(json);
}

void ns_json_array(ns_json *json, const char *key)
{
    put_string(json, key);
    yajl_gen_array_open(json);
}

void ns_json_end_array(ns_json *json)
{
    yajl_gen_array_close(json);
}

void ns_json_text(ns_json *json, const char *key, const char *value)
{
    put_string(json, key);
    put_string(json, value);
}

void ns_json_int(ns_json *json, const char *key, int64_t value)
{
    put_string(json, key);
    yajl_gen_integer(json, value);
}

void ns_json_bool(ns_json *json, const char *key, bool value)
{
    put_string(json, key);
    yajl_gen_bool(json, value);
}

void ns_json_whole(ns_json *json, const char *key, long double value)
{
    char *text = ns_format("%.0Lf", value);
    put_string(json, key);
    yajl_gen_number(json, text, strlen(text));
    free(text);
}

void ns_json_real(ns_json *json, const char *key, double value)
{
    char text[32];
    put_string(json, key);
    if (isfinite(value))
        yajl_gen_number(json, text, (size_t)snprintf(text, sizeof text, "%.7g", value));
    else
        yajl_gen_null(json);
}

void ns_json_ints(ns_json *json, const char *key, const int32_t *values, int count)
{
    size_t capacity = 16 * (size_t)count + 3, length = 0;
    char *text = ns_alloc(1, capacity);
    text[length++] = '[';
    for (int i = 0; i < count; i++)
        length += (size_t)snprintf(text + length, capacity - length, i ? ", %d" : "%d", values[i]);
    text[length++] = ']';
    put_string(json, key);
    yajl_gen_number(json, text, length); /* copied as it is */
    free(text);
}
