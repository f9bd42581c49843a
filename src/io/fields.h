/* A small JSON or config file as dotted keys and their values, read without knowing the keys. */
#ifndef NS_IO_FIELDS_H
#define NS_IO_FIELDS_H

#include "core/error.h"

typedef enum { NS_FIELD_NULL, NS_FIELD_NUMBER, NS_FIELD_TEXT, NS_FIELD_LIST } ns_field_type;

typedef struct {
    char *key;
    ns_field_type type; /* true and false are the numbers 1 and 0 */
    char *text;         /* the value as one would type it; NULL for JSON's null and arrays */
    double number;      /* NaN for other types */
    int rows, columns;  /* 0 unless it is a JSON array of equally long arrays of numbers */
    double *matrix;
} ns_field;

typedef struct {
    ns_field *items; /* sorted by key */
    int count;
} ns_fields;

/* JSON may have up to 16 MiB. Every failure is bad input, and leaves *fields empty. */
ns_status ns_fields_read_json(ns_fields *fields, const char *path, ns_error *err);
ns_status ns_fields_read_config(ns_fields *fields, const char *path, ns_error *err);

/* Adds those keys of a config, given as text, that the fields lack. */
void ns_fields_add_missing(ns_fields *fields, const char *config_text);

/* Leaves *fields empty. */
void ns_fields_free(ns_fields *fields);

/* For a key that is missing, these give NULL, NULL and NaN. */
const ns_field *ns_field_find(const ns_fields *fields, const char *key);
const char *ns_field_text(const ns_fields *fields, const char *key);
double ns_field_number(const ns_fields *fields, const char *key);

#endif
