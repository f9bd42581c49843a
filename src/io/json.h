/* Builds one JSON object through yajl. Inside an array, pass NULL for the key. */
#ifndef NS_IO_JSON_H
#define NS_IO_JSON_H

#include <stdbool.h>
#include <stdint.h>

/* The format_version of all JSON that nesy writes. */
#define NS_JSON_VERSION 1
#define NS_JSON_MARK "\"format_version\""

typedef struct yajl_gen_t ns_json;

/* Opens the outer object. */
ns_json *ns_json_new(bool indented);

/* Closes it and frees the builder. The caller frees the text. */
char *ns_json_finish(ns_json *json);

void ns_json_object(ns_json *json, const char *key);
void ns_json_end_object(ns_json *json);
void ns_json_array(ns_json *json, const char *key);
void ns_json_end_array(ns_json *json);

void ns_json_text(ns_json *json, const char *key, const char *value);
void ns_json_int(ns_json *json, const char *key, int64_t value);
void ns_json_bool(ns_json *json, const char *key, bool value);

/* All digits of a finite whole number. */
void ns_json_whole(ns_json *json, const char *key, long double value);

/* Seven significant digits; null where not finite. */
void ns_json_real(ns_json *json, const char *key, double value);

/* An array on one line. */
void ns_json_ints(ns_json *json, const char *key, const int32_t *values, int count);

#endif
