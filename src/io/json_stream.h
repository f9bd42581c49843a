/* Reads JSON files of any size through yajl's callbacks, with one record in memory at a time. A
 * byte-order mark is skipped. Every failure of the file is bad input. */
#ifndef NS_IO_JSON_STREAM_H
#define NS_IO_JSON_STREAM_H

#include <stdbool.h>
#include <stdint.h>

#include "core/error.h"

typedef enum {
    NS_JSON_NULL,
    NS_JSON_BOOL,
    NS_JSON_NUMBER,
    NS_JSON_TEXT,
    NS_JSON_ARRAY,
    NS_JSON_OBJECT,
} ns_json_type;

/* "a number", "an array", ... */
extern const char *const ns_json_type_names[];

typedef struct ns_json_value {
    ns_json_type type;
    int count;        /* of elements or members */
    const char *key;  /* NULL outside an object */
    const char *text; /* a string, or a number as written, with 7.0 as 7; otherwise NULL */
    double number;    /* also a flag, as 0 or 1; NaN for a string that is no number in quotes */
    const struct ns_json_value *first, *next;
} ns_json_value;

#define NS_JSON_EACH(item, parent) \
    for (const ns_json_value *item = (parent) ? (parent)->first : NULL; item; item = item->next)

/* Whether the value, which may be NULL, is a number, in quotes or not. */
bool ns_json_is_numeric(const ns_json_value *value);

/* NULL if the member is absent or null, or if `object` is NULL or no object. */
const ns_json_value *ns_json_member(const ns_json_value *object, const char *key);

/* The record is valid during the call. A failure ends the reading and is passed on. */
typedef ns_status (*ns_json_visitor)(void *owner, const ns_json_value *record, int64_t index,
                                     ns_error *err);

/* Visits the elements or members of the file's outer array or object. */
ns_status ns_json_each(const char *path, ns_json_type outer, ns_json_visitor visit, void *owner,
                       ns_error *err);

/* Visits the members of the object in a file's text. Its strings need not be UTF-8, as paths and
 * host names are not, and its numbers keep their spelling. */
ns_status ns_json_members(const char *path, const char *text, ns_json_visitor visit, void *owner,
                          ns_error *err);

/* Visits the elements of an outer array, or the objects of a file of JSON lines. */
ns_status ns_json_rows(const char *path, ns_json_visitor visit, void *owner, ns_error *err);

/* An array or object inside the file's outer object. */
typedef struct {
    const char *key; /* NULL ends a table */
    ns_json_type type;
    bool required;
    ns_json_visitor visit;
} ns_json_section;

/* Visits the sections' records in the table's order, whatever the file's. Ignores other members. */
ns_status ns_json_sections(const char *path, const ns_json_section *sections, void *owner,
                           ns_error *err);

/* Whether the file starts with an object that has this member. False if it cannot be read. */
bool ns_json_has_section(const char *path, const char *key);

#endif
