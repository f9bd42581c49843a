#include "data/manifest/element_lists.h"

#include "core/log.h"
#include "core/memory.h"
#include "logic/labels.h"

#define ORDER_KEY 0x6f72646572 /* results depend on it */

/* A column for each element follows. */
enum { IMAGE, STYLE, FIRST_ELEMENT };

typedef struct {
    ns_manifest *manifest;
    ns_concept_table *truth;
    ns_csv *csv;
    const char **names;  /* of the columns */
    const char **labels; /* [label columns] */
    int32_t *elements;   /* [objects] of the current row */
} reader;

static ns_status list_elements(const reader *r, const char *const *cells, int *count, ns_error *err)
{
    const ns_vocabulary *vocabulary = &r->manifest->knowledge->vocabulary;
    for (int32_t value = 0; value < vocabulary->sizes[0]; value++) {
        const char *name = r->names[FIRST_ELEMENT + value], *cell = cells[FIRST_ELEMENT + value];
        double number = 0;
        if (*cell)
            NS_TRY(ns_cell_number(name, cell, &number, err));
        if (number < 0 || number != floor(number))
            return ns_fail(err, NS_BAD_INPUT, "%s is \"%.80s\"; expected a count", name, cell);
        if (number > vocabulary->objects - *count)
            return ns_fail(err, NS_BAD_INPUT, "more elements than knowledge.objects, which is %d",
                           vocabulary->objects);
        for (int copy = 0; copy < (int)number; copy++)
            r->elements[(*count)++] = value;
    }
    int fewest = vocabulary->objects - vocabulary->optional_objects;
    if (*count < fewest)
        return ns_fail(err, NS_BAD_INPUT, "%s, but the knowledge takes at least %d",
                       ns_plural(*count, "element").text, fewest);
    return NS_OK;
}

/* The elements are shuffled, so that an object's place says nothing of its value. */
static ns_status take_row(const reader *r, const char *const *cells, ns_error *err)
{
    ns_manifest *m = r->manifest;
    const char *id = cells[IMAGE];
    if (!*id || !*cells[STYLE])
        return ns_fail(err, NS_BAD_INPUT, "%s is empty", r->names[*id ? STYLE : IMAGE]);
    int32_t example = ns_text_number(&m->ids, id);
    if (example < m->examples)
        return ns_fail(err, NS_BAD_INPUT, "an earlier row has the image %.80s too", id);
    int count = 0;
    NS_TRY(list_elements(r, cells, &count, err));
    ns_shuffle(r->elements, count, ns_hash(ORDER_KEY, id, strlen(id)));
    r->labels[0] = cells[STYLE];
    for (int at = 0; at < count; at++) {
        int32_t image = m->image_index->regions.count;
        NS_TRY(ns_manifest_add(m, example, (ns_image_region){.row = image}, id, ns_csv_row(r->csv),
                               r->labels, err));
        NS_TRY(ns_concept_table_reach(r->truth, image + 1, 1, err));
        r->truth->values[image] = r->elements[at];
    }
    return NS_OK;
}

static ns_status read_rows(reader *r, int columns, ns_error *err)
{
    ns_manifest *m = r->manifest;
    NS_TRY(ns_csv_open(&r->csv, m->path, r->names, columns, err));
    NS_TRY(ns_csv_require(r->csv, STYLE, err));
    while (true) {
        const char *const *cells;
        NS_TRY(ns_csv_next(r->csv, &cells, err));
        if (!cells)
            break;
        if (take_row(r, cells, err) != NS_OK)
            return ns_row_blame(m->path, ns_csv_row(r->csv), err);
    }
    if (m->count == 0)
        return ns_fail(err, NS_BAD_INPUT, "%s: has no rows below its header", m->path);
    for (int column = FIRST_ELEMENT; column < columns; column++) {
        if (!ns_csv_has(r->csv, column))
            ns_log("%s: has no column %s, so none is drawn", m->path, r->names[column]);
    }
    return ns_manifest_finish(m, false, err);
}

ns_status ns_element_lists_read(ns_manifest *manifest, ns_concept_table *truth, ns_error *err)
{
    const ns_knowledge *knowledge = manifest->knowledge;
    ns_domain domain = ns_concept_domain(&knowledge->vocabulary, 0);
    if (!domain.names)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: its columns are named after the elements, but knowledge.concepts gives "
                       "them no names",
                       manifest->path);
    reader r = {.manifest = manifest,
                .truth = truth,
                .names = NS_NEW(const char *, FIRST_ELEMENT + domain.size),
                .labels = NS_NEW(const char *, ns_label_columns(knowledge)),
                .elements = NS_NEW(int32_t, knowledge->vocabulary.objects)};
    r.names[IMAGE] = "image";
    r.names[STYLE] = "style";
    for (int value = 0; value < domain.size; value++)
        r.names[FIRST_ELEMENT + value] = domain.names[value];
    for (int column = 0; column < ns_label_columns(knowledge); column++)
        r.labels[column] = "";
    ns_status status = read_rows(&r, FIRST_ELEMENT + domain.size, err);
    ns_csv_close(r.csv);
    free(r.names);
    free(r.labels);
    free(r.elements);
    return status;
}
