#include "vision/mask2former/class_rows.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "core/intern.h"
#include "core/memory.h"
#include "core/random.h"
#include "io/fields.h"

/* The same for any case, and for spaces, dashes and underscores. */
static int64_t name_key(const char *name)
{
    uint64_t key = 0;
    for (; *name; name++)
        key = strchr(" -_", *name) ? key : ns_subkey(key, (uint64_t)tolower((unsigned char)*name));
    return (int64_t)key;
}

int ns_find_class_rows(const char *folder, int64_t theirs, const char *const *names, int count,
                       int32_t *rows)
{
    char *path = ns_format("%s/config.json", folder);
    ns_fields fields;
    ns_fields_read_json(&fields, path, &(ns_error){""}); /* its sizes have been read already */
    ns_interner known = {0};
    int32_t *row_of = NS_NEW(int32_t, theirs);
    for (int32_t row = 0; names && row < theirs; row++) {
        char *key = ns_format("id2label.%d", row);
        const char *name = ns_field_text(&fields, key);
        if (name && strncmp(name, "LABEL_", 6) != 0) /* transformers' word for no name */
            row_of[ns_intern(&known, &(int64_t){name_key(name)}, 1)] = row;
        free(key);
    }
    int found = 0, in_place = 0;
    for (int own = 0; own < count; own++) {
        int32_t at = names ? ns_intern_find(&known, &(int64_t){name_key(names[own])}, 1) : -1;
        rows[own] = at < 0 ? -1 : row_of[at];
        found += at >= 0;
        in_place += rows[own] == own;
    }
    bool keeps_order =
        theirs == count && found == in_place && (known.count == 0 || 2 * found > count);
    for (int own = 0; keeps_order && own < count; own++)
        rows[own] = own;
    ns_interner_free(&known);
    ns_fields_free(&fields);
    free(row_of);
    free(path);
    return keeps_order ? count : found;
}
