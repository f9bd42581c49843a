#include "neurorule/detector/class_map.h"

#include <string.h>

#include "core/memory.h"
#include "core/text.h"
#include "data/scenes/vocabulary.h"
#include "io/csv.h"
#include "neurorule/detector/coco_synonyms.h"

enum { LABEL_COLUMN, CLASS_COLUMN, COLUMNS };

/* −1 for none. The exact spelling wins. */
static int find_name(ns_names names, const char *name)
{
    int found = ns_name_number(&names, name);
    for (int i = 0; found < 0 && i < names.count; i++)
        found = ns_is_called(names.names[i], name) ? i : -1;
    return found;
}

static int32_t class_by_name(ns_names classes, const char *label)
{
    if (ns_is_called(label, "N/A"))
        return NS_UNUSED_LABEL;
    int found = find_name(classes, label);
    for (const ns_synonyms *row = ns_coco_synonyms; found < 0 && row->name; row++) {
        if (!ns_is_called(label, row->name))
            continue;
        for (int i = 0; found < 0 && i < NS_MAX_SYNONYMS && row->synonyms[i]; i++)
            found = find_name(classes, row->synonyms[i]);
    }
    return found < 0 ? NS_UNMAPPED : found;
}

typedef struct {
    ns_names labels, classes;
    int32_t *map;
    int32_t *rows; /* for each label, the row that has given it an alias, or 0 */
} aliasing;

/* `other` is the other column's vocabulary, to notice swapped columns. */
static ns_status refuse_name(const char *lack, const char *name, ns_names own, ns_names other,
                             ns_error *err)
{
    if (find_name(other, name) >= 0)
        return ns_fail(err, NS_BAD_INPUT, "%s \"%.80s\"; are the columns swapped?", lack, name);
    ns_suggestion suggestion = {.word = name};
    for (int i = 0; i < own.count; i++)
        ns_suggest(&suggestion, own.names[i]);
    return ns_fail(err, NS_BAD_INPUT, "%s \"%.80s\"; did you mean \"%.80s\"?", lack, name,
                   suggestion.nearest);
}

/* The message gives the cause alone. */
static ns_status take_alias(const aliasing *a, const char *label, const char *name, int32_t row,
                            ns_error *err)
{
    if (!*label)
        return ns_fail(err, NS_BAD_INPUT, "the column detector is empty");
    int first = find_name(a->labels, label);
    if (first < 0)
        return refuse_name("the detector has no label", label, a->labels, a->classes, err);
    int32_t category = *name ? find_name(a->classes, name) : NS_UNWANTED;
    if (category == NS_UNMAPPED)
        return refuse_name("the run has no class", name, a->classes, (ns_names){0}, err);
    for (int i = first; i < a->labels.count; i++) { /* several ids may have one name */
        if (strcmp(a->labels.names[i], a->labels.names[first]) != 0)
            continue;
        if (a->rows[i] > 0 && a->map[i] != category)
            return ns_fail(err, NS_BAD_INPUT, "row %d gives \"%.80s\" another class", a->rows[i],
                           label);
        a->map[i] = category;
        a->rows[i] = row;
    }
    return NS_OK;
}

static ns_status read_rows(const aliasing *a, ns_csv *csv, const char *path, ns_error *err)
{
    for (;;) {
        const char *const *cells;
        NS_TRY(ns_csv_next(csv, &cells, err));
        if (!cells)
            return NS_OK;
        if (take_alias(a, cells[LABEL_COLUMN], cells[CLASS_COLUMN], ns_csv_row(csv), err) != NS_OK)
            return ns_row_blame(path, ns_csv_row(csv), err);
    }
}

ns_status ns_map_labels(int32_t *map, ns_names labels, ns_names classes, const char *aliases,
                        ns_error *err)
{
    static const char *const columns[COLUMNS] = {"detector", "run"};
    for (int i = 0; i < labels.count; i++)
        map[i] = class_by_name(classes, labels.names[i]);
    if (!*aliases)
        return NS_OK;
    aliasing a = {labels, classes, map, NS_NEW(int32_t, labels.count)};
    ns_csv *csv;
    ns_status status = ns_csv_open(&csv, aliases, columns, COLUMNS, err);
    if (status == NS_OK)
        status = ns_csv_require(csv, CLASS_COLUMN, err);
    if (status == NS_OK)
        status = read_rows(&a, csv, aliases, err);
    else
        ns_error_set(err, "%s; detector.aliases is a CSV file with the header detector,run",
                     err->message);
    ns_csv_close(csv);
    free(a.rows);
    return status;
}
