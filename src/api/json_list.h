/* A JSON object with one array, of objects that their own writers print. */
#ifndef NS_API_JSON_LIST_H
#define NS_API_JSON_LIST_H

#include <stdio.h>

#include "io/json.h"

typedef struct {
    FILE *out;
    bool has_items;
} ns_json_list;

/* The key needs no escapes. */
static inline ns_json_list ns_json_list_begin(FILE *out, const char *key)
{
    fprintf(out, "{" NS_JSON_MARK ":%d,\"%s\":[\n", NS_JSON_VERSION, key);
    return (ns_json_list){out, false};
}

/* Where the next item goes. */
static inline FILE *ns_json_list_next(ns_json_list *list)
{
    fputs(list->has_items ? "," : "", list->out);
    list->has_items = true;
    return list->out;
}

static inline void ns_json_list_end(const ns_json_list *list)
{
    fputs("]}\n", list->out);
}

#endif
