#include "data/manifest/manifest.h"

#include "core/memory.h"
#include "logic/labels.h"

#define MAX_ENTRIES 1e9

typedef struct {
    ns_manifest *manifest;
    ns_concept_table *truth;
} reader;

/* Spreadsheets and pandas turn the id 3 into 3.0. */
static int32_t number_id(ns_text_map *ids, const char *id)
{
    size_t digits = strspn(id, "0123456789");
    const char *rest = id + digits;
    if (digits == 0 || (*rest != '.' && *rest != ',') || rest[1] != '0' ||
        rest[1 + strspn(rest + 1, "0")])
        return ns_text_number(ids, id);
    char *whole = ns_format("%.*s", (int)digits, id);
    int32_t number = ns_text_number(ids, whole);
    free(whole);
    return number;
}

static ns_source_row source_row_of(const ns_manifest *m, int32_t example, int32_t row)
{
    return (ns_source_row){m->files ? m->files[example] : m->path, row, m->files != NULL};
}

ns_status ns_manifest_blame(const ns_manifest *manifest, int32_t example, int32_t row,
                            ns_error *err)
{
    return ns_source_row_blame(source_row_of(manifest, example, row), err);
}

ns_status ns_manifest_add(ns_manifest *m, int32_t example, ns_image_region region,
                          const char *image, int32_t row, const char *const *labels, ns_error *err)
{
    ns_image_index *image_index = m->image_index;
    ns_object object = {example,
                        ns_image_index_add(image_index, region, source_row_of(m, example, row)),
                        ns_text_number(&image_index->cells, image), row};
    m->examples = NS_MAX(m->examples, object.example + 1);

    int columns = ns_label_columns(m->knowledge);
    int widest = NS_MAX(m->knowledge->vocabulary.objects, m->knowledge->diagram.label_size);
    if ((double)m->examples * widest > MAX_ENTRIES || (double)m->count * columns > MAX_ENTRIES)
        return ns_fail(err, NS_BAD_INPUT,
                       "examples times objects, or times the parts of a label, is past the limit "
                       "of %g",
                       MAX_ENTRIES);
    m->label_cells = ns_grow(m->label_cells, m->count, (size_t)columns * sizeof(int32_t));
    for (int column = 0; column < columns; column++) {
        const char *cell = labels[column];
        m->label_cells[(int64_t)m->count * columns + column] =
            *cell ? ns_text_number(&image_index->cells, cell) : NS_UNKNOWN;
    }
    NS_GROW(m->objects, m->count);
    m->objects[m->count++] = object;
    return NS_OK;
}

static ns_status take_row(void *context, const ns_image_csv *csv, ns_error *err)
{
    const reader *r = context;
    ns_manifest *m = r->manifest;
    const char *image = csv->cells[NS_COLUMN_IMAGE], *id = csv->cells[NS_COLUMN_EXAMPLE];
    ns_image_region region;
    NS_TRY(ns_image_csv_part(csv, region.box, &region.row, err));
    if (!*id && ns_csv_has(csv->csv, NS_COLUMN_EXAMPLE))
        return ns_fail(err, NS_BAD_INPUT, "example is empty; give it on every row");
    region.file = ns_image_index_cell_file(m->image_index, m->path, image);
    NS_TRY(ns_manifest_add(m, *id ? number_id(&m->ids, id) : m->count, region, image,
                           ns_csv_row(csv->csv), csv->cells + NS_COLUMN_LABEL, err));
    if (r->truth && ns_image_csv_gives_concepts(csv))
        return ns_image_csv_concepts(csv, r->truth, m->objects[m->count - 1].image, err);
    return NS_OK;
}

static void group_examples(ns_manifest *m)
{
    m->begin = NS_NEW(int32_t, m->examples + 1);
    m->members = NS_NEW(int32_t, m->count);
    for (int32_t at = 0; at < m->count; at++)
        m->begin[m->objects[at].example]++;
    for (int32_t example = 0; example < m->examples; example++)
        m->begin[example + 1] += m->begin[example];
    for (int32_t at = m->count - 1; at >= 0; at--)
        m->members[--m->begin[m->objects[at].example]] = at;
}

static ns_status check_sizes(const ns_manifest *m, bool may_be_lone, ns_error *err)
{
    const ns_vocabulary *vocabulary = &m->knowledge->vocabulary;
    int most = vocabulary->objects, least = most - vocabulary->optional_objects;
    for (int32_t example = 0; example < m->examples; example++) {
        int size = ns_manifest_size(m, example);
        if (size <= most && (size >= least || (size == 1 && may_be_lone)))
            continue;
        ns_error_set(err, "example %.80s has %s, but the knowledge takes %s%s%s",
                     ns_manifest_id(m, example), ns_plural(size, m->files ? "object" : "row").text,
                     least == most ? ""
                     : size > most ? "at most "
                                   : "at least ",
                     ns_plural(size > most ? most : least, "object").text,
                     m->files ? "" : "; each object has one row");
        return ns_manifest_blame(m, example,
                                 ns_manifest_object(m, example, size > most ? most : 0)->row, err);
    }
    return NS_OK;
}

ns_status ns_manifest_finish(ns_manifest *manifest, bool may_be_lone, ns_error *err)
{
    group_examples(manifest);
    return check_sizes(manifest, may_be_lone, err);
}

static ns_status read_rows(reader *r, ns_image_csv *csv, ns_error *err)
{
    ns_manifest *m = r->manifest;
    NS_TRY(ns_image_csv_open(csv, m->path, m->knowledge, err));
    if (r->truth && m->knowledge->vocabulary.objects > 1)
        NS_TRY(ns_csv_require(csv->csv, NS_COLUMN_EXAMPLE, err));
    if (r->truth)
        NS_TRY(ns_csv_require(csv->csv, NS_COLUMN_LABEL, err));
    if (r->truth)
        NS_TRY(ns_image_csv_check_spelling(csv, NS_COLUMN_LABEL + 1, csv->first_concept, err));
    NS_TRY(ns_image_csv_walk(csv, take_row, r, err));
    if (m->count == 0)
        return ns_fail(err, NS_BAD_INPUT, "%s: has no rows below its header", m->path);
    return NS_OK;
}

ns_status ns_manifest_read(ns_manifest *manifest, const char *path, const ns_knowledge *knowledge,
                           ns_image_index *image_index, ns_concept_table *truth, ns_error *err)
{
    *manifest = (ns_manifest){.path = path, .knowledge = knowledge, .image_index = image_index};
    ns_image_csv csv;
    ns_status status = read_rows(&(reader){manifest, truth}, &csv, err);
    ns_image_csv_close(&csv);
    NS_TRY(status);
    return ns_manifest_finish(manifest, !truth, err);
}

void ns_manifest_free(ns_manifest *manifest)
{
    free(manifest->objects);
    free(manifest->label_cells);
    ns_text_map_free(&manifest->ids);
    free(manifest->begin);
    free(manifest->members);
    free(manifest->files);
    *manifest = (ns_manifest){0};
}

const char *ns_manifest_id(const ns_manifest *manifest, int32_t example)
{
    if (manifest->ids.keys.count > 0)
        return ns_numbered_text(&manifest->ids, example);
    return ns_numbered_text(&manifest->image_index->cells, manifest->objects[example].cell);
}

static const char *cell_of(const ns_manifest *m, const ns_object *object, int column)
{
    int32_t cell = m->label_cells[(object - m->objects) * ns_label_columns(m->knowledge) + column];
    return cell == NS_UNKNOWN ? "" : ns_numbered_text(&m->image_index->cells, cell);
}

const char *ns_manifest_label_cell(const ns_manifest *manifest, int32_t example, int column,
                                   int32_t *row)
{
    for (int at = 0; at < ns_manifest_size(manifest, example); at++) {
        const ns_object *object = ns_manifest_object(manifest, example, at);
        *row = object->row;
        if (*cell_of(manifest, object, column))
            return cell_of(manifest, object, column);
    }
    *row = ns_manifest_object(manifest, example, 0)->row;
    return "";
}

/* Cells that are spelt differently, such as 3 and 3.0, agree if they read as the same label. */
static ns_status check_repeats(const ns_manifest *m, int32_t example, int column,
                               const char **texts, const int32_t *label, ns_error *err)
{
    int size = ns_manifest_size(m, example), label_size = m->knowledge->diagram.label_size;
    int32_t first_row;
    const char *first = ns_manifest_label_cell(m, example, column, &first_row);
    for (int at = 0; at < size; at++) {
        const ns_object *object = ns_manifest_object(m, example, at);
        const char *cell = cell_of(m, object, column);
        if (!*cell || cell == first)
            continue;
        int32_t *other = NS_NEW(int32_t, label_size);
        texts[column] = cell;
        ns_status status = ns_label_read(m->knowledge, size, texts, other, &(int){0}, err);
        texts[column] = first;
        if (status == NS_OK && memcmp(label, other, (size_t)label_size * sizeof *label) != 0)
            status = ns_fail(err, NS_BAD_INPUT,
                             "%s is \"%.80s\", but row %d makes it \"%.80s\" for example %.80s",
                             ns_label_column_name(m->knowledge, column), cell, first_row, first,
                             ns_manifest_id(m, example));
        free(other);
        if (status != NS_OK)
            return ns_manifest_blame(m, example, object->row, err);
    }
    return NS_OK;
}

ns_status ns_manifest_label(const ns_manifest *manifest, int32_t example, int32_t *label,
                            ns_error *err)
{
    const ns_knowledge *knowledge = manifest->knowledge;
    int columns = ns_label_columns(knowledge), faulty = 0;
    const char **texts = NS_NEW(const char *, columns);
    int32_t row;
    for (int column = 0; column < columns; column++)
        texts[column] = ns_manifest_label_cell(manifest, example, column, &row);
    ns_status status =
        ns_label_read(knowledge, ns_manifest_size(manifest, example), texts, label, &faulty, err);
    if (status != NS_OK) {
        if (!*ns_manifest_label_cell(manifest, example, faulty, &row))
            ns_error_set(err, "no row of example %.80s gives its %s",
                         ns_manifest_id(manifest, example),
                         ns_label_column_name(knowledge, faulty));
        ns_manifest_blame(manifest, example, row, err);
    }
    for (int column = 0; status == NS_OK && column < columns; column++)
        status = check_repeats(manifest, example, column, texts, label, err);
    free(texts);
    return status;
}
