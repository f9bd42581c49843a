/* Numbers filed under texts. Start from {0}. */
#ifndef NS_CORE_TEXT_MAP_H
#define NS_CORE_TEXT_MAP_H

#include "core/intern.h"

typedef struct {
    ns_interner keys;
    int32_t *values;
} ns_text_map;

/* The number filed under a text within a scope, to read or set; −1 at first. Valid until the next
 * call. */
int32_t *ns_text_slot(ns_text_map *map, int32_t scope, const char *text);

/* Numbers distinct texts 0, 1, 2, ... as they first appear, in a map that serves nothing else. */
int32_t ns_text_number(ns_text_map *map, const char *text);

/* Valid until the map gets a new text. */
const char *ns_numbered_text(const ns_text_map *map, int32_t number);

/* Leaves an empty map. */
void ns_text_map_free(ns_text_map *map);

/* Distinct UTF-8 names, numbered from 0. */
typedef struct {
    int count;
    const char *const *names;
} ns_names;

/* Texts that the list owns. Start from {0}. */
typedef struct {
    int count;
    char **texts;
} ns_text_list;

/* Adds a copy, and returns its place. */
int ns_text_list_add(ns_text_list *list, const char *text);
void ns_text_list_free(ns_text_list *list);

static inline ns_names ns_text_list_view(const ns_text_list *list)
{
    return (ns_names){list->count, (const char *const *)list->texts};
}

#endif
