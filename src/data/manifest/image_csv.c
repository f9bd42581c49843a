#include "data/manifest/image_csv.h"

#include "core/file.h"
#include "core/memory.h"
#include "data/manifest/box_columns.h"
#include "data/manifest/image_index.h"
#include "logic/labels.h"

#define MAX_COORDINATE 1e9
#define MAX_CONCEPT_VALUES 1e9

static const char *const own_names[NS_COLUMN_LABEL + 1] = {"image", "x1",  "y1",      "x2",
                                                           "y2",    "row", "example", "label"};

/* The knowledge's names win over the optional columns: DIMACS variables are often x1 and x2. */
static ns_status yield_names(ns_image_csv *csv, int count, ns_error *err)
{
    for (int column = NS_COLUMN_LABEL + 1; column < count; column++) {
        for (int own = 0; own < NS_COUNT(own_names); own++) {
            if (strcmp(csv->names[column], own_names[own]) != 0)
                continue;
            if (own == NS_COLUMN_IMAGE || own >= NS_COLUMN_EXAMPLE)
                return ns_fail(err, NS_BAD_INPUT,
                               "%s: the column %s has a meaning of its own; give another name to "
                               "the %s of the knowledge",
                               csv->path, own_names[own], own_names[own]);
            csv->names[own] = NULL;
        }
    }
    return NS_OK;
}

static void adopt_box_columns(ns_image_csv *csv)
{
    int places[4];
    if (!ns_find_box_corners(csv->csv, places)) {
        int place = ns_find_box_lookalike(csv->csv);
        csv->box_in_one_cell = place < 0 && (place = ns_find_box_cell(csv->csv)) >= 0;
        if (place >= 0)
            csv->unread_box = ns_format("%s", ns_csv_other_title(csv->csv, place));
        if (csv->box_in_one_cell) {
            csv->names[NS_COLUMN_X1] = csv->unread_box;
            ns_csv_assign(csv->csv, NS_COLUMN_X1, place);
        }
        return;
    }
    for (int i = 0; i < 4; i++) {
        csv->names[NS_COLUMN_X1 + i] = csv->box_titles[i] =
            ns_format("%s", ns_csv_other_title(csv->csv, places[i]));
        ns_csv_assign(csv->csv, NS_COLUMN_X1 + i, places[i]);
    }
}

static ns_status check_box_columns(ns_image_csv *csv, ns_error *err)
{
    bool any = false;
    for (int column = NS_COLUMN_X1; column < NS_COLUMN_ROW; column++)
        any |= ns_csv_has(csv->csv, column);
    if (!any)
        adopt_box_columns(csv);
    for (int column = NS_COLUMN_X1; any && column < NS_COLUMN_ROW; column++) {
        if (!csv->names[column])
            return ns_fail(err, NS_BAD_INPUT,
                           "%s: a box needs the column %s; give another name to the %s of the "
                           "knowledge",
                           csv->path, own_names[column], own_names[column]);
        if (ns_csv_require(csv->csv, column, err) != NS_OK)
            return ns_fail(err, NS_BAD_INPUT, "%s; a box is x1, y1, x2, y2", err->message);
    }
    return NS_OK;
}

ns_status ns_image_csv_open(ns_image_csv *csv, const char *path, const ns_knowledge *knowledge,
                            ns_error *err)
{
    const ns_vocabulary *vocabulary = &knowledge->vocabulary;
    int first_concept = NS_COLUMN_LABEL + ns_label_columns(knowledge);
    int count = first_concept + vocabulary->concepts;
    *csv = (ns_image_csv){.path = path,
                          .vocabulary = vocabulary,
                          .names = NS_NEW(const char *, count),
                          .first_concept = first_concept};
    for (int column = 0; column < count; column++)
        csv->names[column] = column < NS_COLUMN_LABEL ? own_names[column]
                             : column < first_concept
                                 ? ns_label_column_name(knowledge, column - NS_COLUMN_LABEL)
                                 : vocabulary->names[column - first_concept];
    NS_TRY(yield_names(csv, count, err));
    NS_TRY(ns_csv_open(&csv->csv, path, csv->names, count, err));
    for (int column = first_concept; column < count; column++)
        csv->has_concepts |= ns_csv_has(csv->csv, column);
    return check_box_columns(csv, err);
}

ns_status ns_image_csv_check_spelling(const ns_image_csv *csv, int begin, int end, ns_error *err)
{
    for (int column = begin; column < end; column++) {
        const char *name = csv->names[column], *title;
        int slips = strlen(name) < 4 || ns_csv_has(csv->csv, column) ? 0 : strlen(name) < 8 ? 1 : 2;
        for (int place = 0; slips > 0 && (title = ns_csv_other_title(csv->csv, place)) != NULL;
             place++) {
            ns_suggestion near = {.word = title};
            ns_suggest(&near, name);
            if (*title && near.distance <= slips)
                return ns_row_fail(csv->path, ns_csv_row(csv->csv), err,
                                   "nothing reads the column %.80s; did you mean %s?", title, name);
        }
    }
    return NS_OK;
}

void ns_image_csv_close(ns_image_csv *csv)
{
    ns_csv_close(csv->csv);
    free(csv->names);
    free(csv->unread_box);
    for (int i = 0; i < 4; i++)
        free(csv->box_titles[i]);
    *csv = (ns_image_csv){0};
}

ns_status ns_image_csv_walk(ns_image_csv *csv,
                            ns_status (*take)(void *context, const ns_image_csv *, ns_error *),
                            void *context, ns_error *err)
{
    while (true) {
        NS_TRY(ns_csv_next(csv->csv, &csv->cells, err));
        if (!csv->cells)
            return NS_OK;
        if (take(context, csv, err) != NS_OK)
            return ns_row_blame(csv->path, ns_csv_row(csv->csv), err);
    }
}

static ns_status read_box(const ns_image_csv *csv, int32_t box[4], ns_error *err)
{
    const char *const *cells = csv->cells + NS_COLUMN_X1;
    if (csv->box_in_one_cell && !ns_holds_a_box(cells[0]))
        return NS_OK;
    if (csv->unread_box)
        return ns_fail(err, NS_BAD_INPUT,
                       "the column %.80s looks like part of a box; give the corners as x1, y1, x2, "
                       "y2 in pixels, or rename it to read whole pictures",
                       csv->unread_box);
    if (!*cells[0] && !*cells[1] && !*cells[2] && !*cells[3])
        return NS_OK;
    bool within_one = true, fractional = false;
    for (int i = 0; i < 4; i++) {
        const char *name = csv->names[NS_COLUMN_X1 + i];
        double number;
        NS_TRY(ns_cell_number(name, cells[i], &number, err));
        if (fabs(number) > MAX_COORDINATE)
            return ns_fail(err, NS_BAD_INPUT, "%s is %g, far outside any picture", name, number);
        box[i] = (int32_t)lround(number);
        within_one &= number <= 1;
        fractional |= number != box[i];
    }
    if (within_one && fractional)
        return ns_fail(err, NS_BAD_INPUT,
                       "the box seems to be in fractions of the picture; give it in pixels");
    if (box[2] <= box[0] || box[3] <= box[1])
        return ns_fail(err, NS_BAD_INPUT,
                       "the box %s is empty; x2 and y2 are the far corner, not a width and height",
                       ns_list_text(box, 4).text);
    return NS_OK;
}

ns_status ns_image_csv_part(const ns_image_csv *csv, int32_t box[4], int32_t *row, ns_error *err)
{
    const char *image = csv->cells[NS_COLUMN_IMAGE], *cell = csv->cells[NS_COLUMN_ROW];
    memset(box, 0, 4 * sizeof *box);
    *row = NS_UNKNOWN;
    if (!*image)
        return ns_fail(err, NS_BAD_INPUT, "image is empty");
    if (!ns_has_ending(image, ".npy"))
        return read_box(csv, box, err);
    if (!*cell)
        return NS_OK;
    double number;
    NS_TRY(ns_cell_number("row", cell, &number, err));
    if (number < 0 || number > INT32_MAX || number != floor(number))
        return ns_fail(err, NS_BAD_INPUT, "row is \"%s\"; expected a whole number from 0", cell);
    *row = (int32_t)number;
    return NS_OK;
}

bool ns_image_csv_gives_concepts(const ns_image_csv *csv)
{
    for (int concept = 0; concept < csv->vocabulary->concepts; concept ++) {
        if (*csv->cells[csv->first_concept + concept])
            return true;
    }
    return false;
}

ns_status ns_concept_table_reach(ns_concept_table *table, int64_t count, int concepts,
                                 ns_error *err)
{
    if ((double)count * concepts > MAX_CONCEPT_VALUES)
        return ns_fail(err, NS_BAD_INPUT, "pictures times concepts is past the limit of %g",
                       MAX_CONCEPT_VALUES);
    for (; table->count < count; table->count++) {
        table->values = ns_grow(table->values, table->count, (size_t)concepts * sizeof(int32_t));
        for (int concept = 0; concept < concepts; concept ++)
            table->values[(int64_t)table->count * concepts + concept] = NS_UNKNOWN;
    }
    return NS_OK;
}

ns_status ns_image_csv_concepts(const ns_image_csv *csv, ns_concept_table *table, int32_t image,
                                ns_error *err)
{
    const ns_vocabulary *vocabulary = csv->vocabulary;
    NS_TRY(ns_concept_table_reach(table, image + 1, vocabulary->concepts, err));
    int32_t *known = table->values + (int64_t)image * vocabulary->concepts;
    for (int concept = 0; concept < vocabulary->concepts; concept ++) {
        const char *cell = csv->cells[csv->first_concept + concept];
        int32_t value;
        if (!*cell)
            continue;
        NS_TRY(ns_value_read(vocabulary, concept, cell, &value, err));
        if (known[concept] != NS_UNKNOWN && known[concept] != value)
            return ns_fail(
                err, NS_BAD_INPUT, "%s is %s, but an earlier row makes it %s for the same picture",
                vocabulary->names[concept], ns_value_name(vocabulary, concept, value).text,
                ns_value_name(vocabulary, concept, known[concept]).text);
        known[concept] = value;
    }
    return NS_OK;
}
