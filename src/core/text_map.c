#include "core/text_map.h"

#include <string.h>

#include "core/memory.h"

int32_t *ns_text_slot(ns_text_map *map, int32_t scope, const char *text)
{
    size_t length = strlen(text);
    int words = (int)ns_ceil_div((int64_t)(sizeof scope + length + 1), sizeof(int64_t));
    int64_t small[8] = {0}, *tuple = words <= NS_COUNT(small) ? small : NS_NEW(int64_t, words);
    memcpy(tuple, &scope, sizeof scope);
    memcpy((char *)tuple + sizeof scope, text, length + 1);
    int32_t known = map->keys.count, number = ns_intern(&map->keys, tuple, words);
    if (tuple != small)
        free(tuple);
    if (number == known) {
        NS_GROW(map->values, known);
        map->values[number] = -1;
    }
    return &map->values[number];
}

int32_t ns_text_number(ns_text_map *map, const char *text)
{
    const int32_t *slot = ns_text_slot(map, 0, text);
    return (int32_t)(slot - map->values);
}

const char *ns_numbered_text(const ns_text_map *map, int32_t number)
{
    return (const char *)ns_interned(&map->keys, number, NULL) + sizeof(int32_t);
}

void ns_text_map_free(ns_text_map *map)
{
    ns_interner_free(&map->keys);
    free(map->values);
    map->values = NULL;
}

int ns_text_list_add(ns_text_list *list, const char *text)
{
    NS_GROW(list->texts, list->count);
    list->texts[list->count] = ns_duplicate(text, (int64_t)strlen(text) + 1, 1);
    return list->count++;
}

void ns_text_list_free(ns_text_list *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->texts[i]);
    free(list->texts);
    *list = (ns_text_list){0};
}
