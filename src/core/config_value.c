#include "core/config_value.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/printable.h"
#include "core/text.h"

#define MAX_MEMBERS 1000
#define LONGEST_NAME 100

bool ns_key_is_textual(const ns_key *key)
{
    return key->type == NS_KEY_TEXT || key->type == NS_KEY_PATH || key->type == NS_KEY_CHOICE;
}

bool ns_key_has_members(const ns_key *key)
{
    return key->type == NS_KEY_NAMED || key->type == NS_KEY_NAMED_TEXT;
}

static void free_texts(const ns_int_table *table, int member)
{
    for (int i = 0; table->texts[member] && i < table->values[member]; i++)
        free(table->texts[member][i]);
    free(table->texts[member]);
}

static char *copy_text(const char *text)
{
    return text ? ns_format("%s", text) : NULL;
}

/* Members may be added to it later, so its arrays grow as the original's did. */
static ns_int_table copy_members(const ns_int_table *table)
{
    ns_int_table copy = {.rows = table->rows, .columns = table->columns};
    for (int at = 0; at < table->columns; at++) {
        NS_GROW(copy.values, at);
        NS_GROW(copy.names, at);
        NS_GROW(copy.texts, at);
        copy.values[at] = table->values[at];
        copy.names[at] = copy_text(table->names[at]);
        copy.texts[at] = table->texts[at] ? NS_NEW(char *, table->values[at]) : NULL;
        for (int i = 0; table->texts[at] && i < table->values[at]; i++)
            copy.texts[at][i] = copy_text(table->texts[at][i]);
    }
    return copy;
}

ns_config_value ns_value_copy(const ns_config_value *value)
{
    const ns_int_table *table = &value->table;
    ns_config_value copy = *value;
    copy.origin = copy_text(value->origin);
    copy.text = copy_text(value->text);
    if (table->names)
        copy.table = copy_members(table);
    else if (table->values)
        copy.table.values = ns_duplicate(table->values, (int64_t)table->rows * table->columns,
                                         sizeof *table->values);
    return copy;
}

void ns_value_clear(ns_config_value *value)
{
    for (int i = 0; value->table.names && i < value->table.columns; i++) {
        free(value->table.names[i]);
        free_texts(&value->table, i);
    }
    free(value->table.texts);
    free(value->table.names);
    free(value->table.values);
    free(value->text);
    value->table = (ns_int_table){0};
    value->text = NULL;
    value->present = false;
}

static ns_status wrong_type(const config_setting_t *setting, const char *expected, ns_error *err)
{
    int type = config_setting_type(setting);
    const char *found = type == CONFIG_TYPE_STRING          ? "text in quotes"
                        : type == CONFIG_TYPE_BOOL          ? "true or false"
                        : type == CONFIG_TYPE_GROUP         ? "a group"
                        : config_setting_is_number(setting) ? "a number"
                                                            : "a list";
    return ns_fail(err, NS_BAD_INPUT, "expected %s, found %s", expected, found);
}

static ns_status read_real(const ns_key *key, const config_setting_t *setting, double *out,
                           ns_error *err)
{
    if (!config_setting_is_number(setting))
        return wrong_type(setting, key->type == NS_KEY_REAL ? "a number" : "a whole number", err);
    *out = config_setting_type(setting) == CONFIG_TYPE_FLOAT
               ? config_setting_get_float(setting)
               : (double)config_setting_get_int64(setting);
    if (!(*out >= key->low && *out <= key->high))
        return ns_fail(err, NS_BAD_INPUT, "%s is out of range; expected %s to %s",
                       ns_real_text(*out).text, ns_real_text(key->low).text,
                       ns_real_text(key->high).text);
    return NS_OK;
}

/* Accepts 3.0 and 1e4. Every key's range lies where doubles hold whole numbers exactly. */
static ns_status read_integer(const ns_key *key, const config_setting_t *setting, int64_t *out,
                              ns_error *err)
{
    double real = 0;
    NS_TRY(read_real(key, setting, &real, err));
    if (real != floor(real))
        return ns_fail(err, NS_BAD_INPUT, "expected a whole number, found %s",
                       ns_real_text(real).text);
    *out = (int64_t)real;
    return NS_OK;
}

static bool is_sequence(const config_setting_t *setting)
{
    return config_setting_is_list(setting) || config_setting_is_array(setting);
}

static ns_status append_row(ns_config_value *value, const config_setting_t *row, ns_error *err)
{
    ns_int_table *table = &value->table;
    if (!is_sequence(row))
        return wrong_type(row, "a list such as [1, 2]", err);
    int length = config_setting_length(row);
    if (table->rows > 0 && length != table->columns)
        return ns_fail(err, NS_BAD_INPUT, "entry %d has %s, but entry 1 has %d", table->rows + 1,
                       ns_plural(length, "number").text, table->columns);
    table->columns = length;
    for (int i = 0; i < length; i++) {
        int64_t number, at = (int64_t)table->rows * length + i;
        NS_TRY(read_integer(value->key, config_setting_get_elem(row, i), &number, err));
        NS_GROW(table->values, at);
        table->values[at] = (int32_t)number;
    }
    table->rows++;
    return NS_OK;
}

/* Finds or adds the member, and leaves it with this number and no texts. */
static ns_status reset_member(ns_config_value *value, const char *name, int32_t number, int *at,
                              ns_error *err)
{
    ns_int_table *table = &value->table;
    bool is_name = isalpha((unsigned char)*name);
    for (const char *c = name; *c; c++)
        is_name &= isalnum((unsigned char)*c) || *c == '_' || *c == '-';
    if (!is_name)
        return ns_fail(err, NS_BAD_INPUT,
                       "\"%.80s\" is not a name: use a letter, then letters, digits, _ and -",
                       name);
    *at = 0;
    while (*at < table->columns && strcmp(table->names[*at], name) != 0)
        ++*at;
    if (*at == MAX_MEMBERS)
        return ns_fail(err, NS_BAD_INPUT, "more than %d members", MAX_MEMBERS);
    if (*at == table->columns) {
        NS_GROW(table->names, *at);
        NS_GROW(table->values, *at);
        NS_GROW(table->texts, *at);
        table->names[table->columns++] = ns_format("%s", name);
    } else {
        free_texts(table, *at);
    }
    table->values[*at] = number;
    table->texts[*at] = NULL;
    table->rows = 1;
    value->present = true;
    return NS_OK;
}

ns_status ns_value_set_text_member(ns_config_value *value, const char *name, const char *text,
                                   ns_error *err)
{
    int at;
    NS_TRY(reset_member(value, name, 1, &at, err));
    value->table.texts[at] = NS_NEW(char *, 1);
    value->table.texts[at][0] = ns_format("%s", text);
    return NS_OK;
}

static ns_status check_name(const config_setting_t *list, int index, ns_error *err)
{
    const char *name = config_setting_get_string_elem(list, index);
    if (!name)
        return wrong_type(config_setting_get_elem(list, index), "a name in quotes", err);
    char *shown = ns_printable(name);
    size_t length = strlen(name);
    ns_status status = NS_OK;
    if (strcmp(shown, name) != 0)
        status = ns_fail(err, NS_BAD_INPUT,
                         "\"%.80s\" is not printable UTF-8; save the file as UTF-8", shown);
    else if (length == 0 || length > LONGEST_NAME || name[0] == ' ' || name[length - 1] == ' ')
        status = ns_fail(err, NS_BAD_INPUT,
                         "\"%.80s\" is not a name: use 1 to %d bytes, with no space at either end",
                         name, LONGEST_NAME);
    free(shown);
    for (int i = 0; status == NS_OK && i < index; i++) {
        if (strcmp(config_setting_get_string_elem(list, i), name) == 0)
            status = ns_fail(err, NS_BAD_INPUT, "\"%s\" is listed twice", name);
    }
    return status;
}

/* A number, or the length of a list of names. */
static ns_status read_size(const ns_key *key, const config_setting_t *setting, int64_t *size,
                           ns_error *err)
{
    if (config_setting_is_number(setting))
        return read_integer(key, setting, size, err);
    if (!is_sequence(setting))
        return wrong_type(setting, "a whole number or a list of names", err);
    int length = config_setting_length(setting);
    if (length < key->low || length > key->high)
        return ns_fail(err, NS_BAD_INPUT, "expected %g to %g names, found %d", key->low, key->high,
                       length);
    for (int i = 0; i < length; i++)
        NS_TRY(check_name(setting, i, err));
    *size = length;
    return NS_OK;
}

ns_status ns_value_set_member(ns_config_value *value, const char *name,
                              const config_setting_t *setting, ns_error *err)
{
    bool is_textual = value->key->type == NS_KEY_NAMED_TEXT;
    if (is_textual && config_setting_type(setting) == CONFIG_TYPE_STRING)
        return ns_value_set_text_member(value, name, config_setting_get_string(setting), err);
    int64_t size = 0;
    if ((is_textual ? wrong_type(setting, "text in quotes", err)
                    : read_size(value->key, setting, &size, err)) != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "%.80s: %s", name, err->message);
    int at;
    NS_TRY(reset_member(value, name, (int32_t)size, &at, err));
    if (is_sequence(setting)) {
        char **names = value->table.texts[at] = NS_NEW(char *, size);
        for (int i = 0; i < size; i++)
            names[i] = ns_format("%s", config_setting_get_string_elem(setting, i));
    }
    return NS_OK;
}

/* By now libconfig has read the \t of "data\train.csv" as a tab. */
ns_status ns_check_slashes(const char *typed, const char *path, ns_error *err)
{
    if (*typed != '/' && strpbrk(typed, "\\\a\b\f\n\r\t\v") && !ns_exists(path))
        return ns_fail(err, NS_BAD_INPUT, "this path has a backslash; write / between folders");
    return NS_OK;
}

static int find_choice(const char *choices, const char *text)
{
    for (int place = 0; *choices; place++) {
        size_t length = strcspn(choices, ",");
        if (length == strlen(text) && strncmp(choices, text, length) == 0)
            return place;
        choices += length + strspn(choices + length, ", ");
    }
    return -1;
}

ns_status ns_value_from_text(ns_config_value *value, const char *text, const char *file,
                             ns_error *err)
{
    const ns_key *key = value->key;
    ns_value_clear(value);
    if (key->type == NS_KEY_CHOICE) {
        value->integer = find_choice(key->choices, text);
        if (value->integer < 0)
            return ns_fail(err, NS_BAD_INPUT, "\"%.80s\" is not one of %s", text, key->choices);
    }
    if (key->type == NS_KEY_PATH && text[0]) {
        char *path = ns_path_beside(file ? file : "", text);
        value->text = ns_absolute_path(path);
        free(path);
        NS_TRY(ns_check_slashes(text, value->text, err));
    } else {
        value->text = ns_format("%s", text);
    }
    value->present = true;
    return NS_OK;
}

ns_status ns_value_from_setting(ns_config_value *value, const config_setting_t *setting,
                                const char *file, ns_error *err)
{
    const ns_key *key = value->key;
    ns_value_clear(value);
    value->present = true;
    switch (key->type) {
    case NS_KEY_INT:
        return read_integer(key, setting, &value->integer, err);
    case NS_KEY_REAL:
        return read_real(key, setting, &value->real, err);
    case NS_KEY_BOOL:
        if (config_setting_type(setting) != CONFIG_TYPE_BOOL)
            return wrong_type(setting, "true or false", err);
        value->integer = config_setting_get_bool(setting);
        return NS_OK;
    case NS_KEY_LIST:
        return append_row(value, setting, err);
    case NS_KEY_TABLE:
        if (!is_sequence(setting))
            return wrong_type(setting, "a list of lists such as ([0, 1], [1, 0])", err);
        for (int i = 0; i < config_setting_length(setting); i++)
            NS_TRY(append_row(value, config_setting_get_elem(setting, i), err));
        return NS_OK;
    case NS_KEY_NAMED:
    case NS_KEY_NAMED_TEXT:
        if (!config_setting_is_group(setting))
            return wrong_type(setting,
                              key->type == NS_KEY_NAMED ? "a group such as { name = 5; }"
                                                        : "a group such as { name = \"text\"; }",
                              err);
        for (int i = 0; i < config_setting_length(setting); i++) {
            const config_setting_t *member = config_setting_get_elem(setting, i);
            NS_TRY(ns_value_set_member(value, config_setting_name(member), member, err));
        }
        return NS_OK;
    default:
        if (config_setting_type(setting) != CONFIG_TYPE_STRING)
            return wrong_type(setting, "text in quotes", err);
        return ns_value_from_text(value, config_setting_get_string(setting), file, err);
    }
}

/* libconfig reads \xNN back, so the file is UTF-8 whatever bytes a path has. */
static void write_string(FILE *out, const char *text)
{
    ns_text_builder escaped;
    FILE *inside = ns_text_begin(&escaped);
    for (const char *c = text; *c; c++) {
        if (*c == '\n' || *c == '\r' || *c == '\t')
            fputs(*c == '\n' ? "\\n" : *c == '\r' ? "\\r" : "\\t", inside);
        else
            fprintf(inside, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
    }
    char *printable = ns_printable(ns_text_end(&escaped));
    fprintf(out, "\"%s\"", printable);
    free(printable);
    free(escaped.text);
}

static void write_rows(FILE *out, const ns_int_table *table)
{
    for (int64_t row = 0; row < table->rows; row++) {
        fputs(row ? ", [" : "[", out);
        for (int i = 0; i < table->columns; i++)
            fprintf(out, "%s%" PRId32, i ? ", " : "", table->values[row * table->columns + i]);
        fputc(']', out);
    }
}

static void write_member(FILE *out, const ns_config_value *value, int member)
{
    const ns_int_table *table = &value->table;
    fprintf(out, "%s = ", table->names[member]);
    if (!table->texts[member]) {
        fprintf(out, "%" PRId32, table->values[member]);
    } else if (value->key->type == NS_KEY_NAMED_TEXT) {
        write_string(out, table->texts[member][0]);
    } else {
        for (int i = 0; i < table->values[member]; i++) {
            fputs(i ? ", " : "[", out);
            write_string(out, table->texts[member][i]);
        }
        fputc(']', out);
    }
    fputs("; ", out);
}

/* libconfig 1.7 writes 1e-8 as 0.0, so its writer is not used. */
char *ns_value_text(const ns_config_value *value)
{
    ns_text_builder builder;
    FILE *out = ns_text_begin(&builder);
    switch (value->key->type) {
    case NS_KEY_INT:
        fprintf(out, "%" PRId64 "%s", value->integer, value->integer > INT32_MAX ? "L" : "");
        break;
    case NS_KEY_REAL:
        fputs(ns_real_text(value->real).text, out);
        break;
    case NS_KEY_BOOL:
        fputs(value->integer ? "true" : "false", out);
        break;
    case NS_KEY_LIST:
        write_rows(out, &value->table);
        break;
    case NS_KEY_TABLE:
        fputc('(', out);
        write_rows(out, &value->table);
        fputc(')', out);
        break;
    case NS_KEY_NAMED:
    case NS_KEY_NAMED_TEXT:
        fputs("{ ", out);
        for (int i = 0; i < value->table.columns; i++)
            write_member(out, value, i);
        fputc('}', out);
        break;
    default:
        write_string(out, value->text);
    }
    return ns_text_end(&builder);
}
