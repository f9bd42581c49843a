#include "data/manifest/image_csv.h"

#include "core/file.h"
#include "core/memory.h"
#include "data/manifest/box_columns.h"
#include "data/manifest/image_index.h"
#include "logic/labels.h"

#define LARGEST_COORDINATE 1e9
#define MOST_CONCEPT_VALUES 1e9

static const char *const own_names[NS_COLUMN_LABEL + 1] = {"image", "x1",  "y1",      "x2",
                                                           "y2",    "row", "example", "label"};

/* The knowledge's names win over the optional columns: DIMACS variables are often x1 and x2. */
static ns_status yield_names(ns_picture_sheet *sheet, int count, ns_error *err)
{
    for (int column = NS_COLUMN_LABEL + 1; column < count; column++) {
        for (int own = 0; own < NS_COUNT(own_names); own++) {
            if (strcmp(sheet->names[column], own_names[own]) != 0)
                continue;
            if (own == NS_COLUMN_IMAGE || own >= NS_COLUMN_EXAMPLE)
                return ns_fail(err, NS_BAD_INPUT,
                               "%s: the column %s has a meaning of its own; give another name to "
                               "the %s of the knowledge",
                               sheet->path, own_names[own], own_names[own]);
            sheet->names[own] = NULL;
        }
    }
    return NS_OK;
}

static void adopt_box_columns(ns_picture_sheet *sheet)
{
    int places[4];
    if (!ns_find_box_corners(sheet->sheet, places)) {
        int place = ns_find_box_lookalike(sheet->sheet);
        sheet->box_in_one_cell = place < 0 && (place = ns_find_box_cell(sheet->sheet)) >= 0;
        if (place >= 0)
            sheet->unread_box = ns_format("%s", ns_sheet_other_title(sheet->sheet, place));
        if (sheet->box_in_one_cell) {
            sheet->names[NS_COLUMN_X1] = sheet->unread_box;
            ns_sheet_assign(sheet->sheet, NS_COLUMN_X1, place);
        }
        return;
    }
    for (int i = 0; i < 4; i++) {
        sheet->names[NS_COLUMN_X1 + i] = sheet->box_titles[i] =
            ns_format("%s", ns_sheet_other_title(sheet->sheet, places[i]));
        ns_sheet_assign(sheet->sheet, NS_COLUMN_X1 + i, places[i]);
    }
}

static ns_status check_box_columns(ns_picture_sheet *sheet, ns_error *err)
{
    bool any = false;
    for (int column = NS_COLUMN_X1; column < NS_COLUMN_ROW; column++)
        any |= ns_sheet_has(sheet->sheet, column);
    if (!any)
        adopt_box_columns(sheet);
    for (int column = NS_COLUMN_X1; any && column < NS_COLUMN_ROW; column++) {
        if (!sheet->names[column])
            return ns_fail(err, NS_BAD_INPUT,
                           "%s: a box needs the column %s; give another name to the %s of the "
                           "knowledge",
                           sheet->path, own_names[column], own_names[column]);
        if (ns_sheet_require(sheet->sheet, column, err) != NS_OK)
            return ns_fail(err, NS_BAD_INPUT, "%s; a box is x1, y1, x2, y2", err->message);
    }
    return NS_OK;
}

ns_status ns_picture_sheet_open(ns_picture_sheet *sheet, const char *path,
                                const ns_knowledge *knowledge, ns_error *err)
{
    const ns_vocabulary *vocabulary = &knowledge->vocabulary;
    int first_concept = NS_COLUMN_LABEL + ns_label_columns(knowledge);
    int count = first_concept + vocabulary->concepts;
    *sheet = (ns_picture_sheet){.path = path,
                                .vocabulary = vocabulary,
                                .names = NS_NEW(const char *, count),
                                .first_concept = first_concept};
    for (int column = 0; column < count; column++)
        sheet->names[column] = column < NS_COLUMN_LABEL ? own_names[column]
                               : column < first_concept
                                   ? ns_label_column_name(knowledge, column - NS_COLUMN_LABEL)
                                   : vocabulary->names[column - first_concept];
    NS_TRY(yield_names(sheet, count, err));
    NS_TRY(ns_sheet_open(&sheet->sheet, path, sheet->names, count, err));
    for (int column = first_concept; column < count; column++)
        sheet->has_concepts |= ns_sheet_has(sheet->sheet, column);
    return check_box_columns(sheet, err);
}

ns_status ns_picture_sheet_check_spelling(const ns_picture_sheet *sheet, int begin, int end,
                                          ns_error *err)
{
    for (int column = begin; column < end; column++) {
        const char *name = sheet->names[column], *title;
        int slips = strlen(name) < 4 || ns_sheet_has(sheet->sheet, column) ? 0
                    : strlen(name) < 8                                     ? 1
                                                                           : 2;
        for (int place = 0;
             slips > 0 && (title = ns_sheet_other_title(sheet->sheet, place)) != NULL; place++) {
            ns_suggestion near = {.word = title};
            ns_suggest(&near, name);
            if (*title && near.distance <= slips)
                return ns_row_fail(sheet->path, ns_sheet_row(sheet->sheet), err,
                                   "nothing reads the column %.80s; did you mean %s?", title, name);
        }
    }
    return NS_OK;
}

void ns_picture_sheet_close(ns_picture_sheet *sheet)
{
    ns_sheet_close(sheet->sheet);
    free(sheet->names);
    free(sheet->unread_box);
    for (int i = 0; i < 4; i++)
        free(sheet->box_titles[i]);
    *sheet = (ns_picture_sheet){0};
}

ns_status ns_picture_sheet_walk(ns_picture_sheet *sheet,
                                ns_status (*take)(void *context, const ns_picture_sheet *,
                                                  ns_error *),
                                void *context, ns_error *err)
{
    while (true) {
        NS_TRY(ns_sheet_next(sheet->sheet, &sheet->cells, err));
        if (!sheet->cells)
            return NS_OK;
        if (take(context, sheet, err) != NS_OK)
            return ns_row_blame(sheet->path, ns_sheet_row(sheet->sheet), err);
    }
}

static ns_status read_box(const ns_picture_sheet *sheet, int32_t box[4], ns_error *err)
{
    const char *const *cells = sheet->cells + NS_COLUMN_X1;
    if (sheet->box_in_one_cell && !ns_holds_a_box(cells[0]))
        return NS_OK;
    if (sheet->unread_box)
        return ns_fail(err, NS_BAD_INPUT,
                       "the column %.80s looks like part of a box; give the corners as x1, y1, x2, "
                       "y2 in pixels, or rename it to read whole pictures",
                       sheet->unread_box);
    if (!*cells[0] && !*cells[1] && !*cells[2] && !*cells[3])
        return NS_OK;
    bool within_one = true, fractional = false;
    for (int i = 0; i < 4; i++) {
        const char *name = sheet->names[NS_COLUMN_X1 + i];
        double number;
        NS_TRY(ns_cell_number(name, cells[i], &number, err));
        if (fabs(number) > LARGEST_COORDINATE)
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

ns_status ns_picture_sheet_part(const ns_picture_sheet *sheet, int32_t box[4], int32_t *row,
                                ns_error *err)
{
    const char *image = sheet->cells[NS_COLUMN_IMAGE], *cell = sheet->cells[NS_COLUMN_ROW];
    memset(box, 0, 4 * sizeof *box);
    *row = NS_UNKNOWN;
    if (!*image)
        return ns_fail(err, NS_BAD_INPUT, "image is empty");
    if (!ns_has_ending(image, ".npy"))
        return read_box(sheet, box, err);
    if (!*cell)
        return NS_OK;
    double number;
    NS_TRY(ns_cell_number("row", cell, &number, err));
    if (number < 0 || number > INT32_MAX || number != floor(number))
        return ns_fail(err, NS_BAD_INPUT, "row is \"%s\"; expected a whole number from 0", cell);
    *row = (int32_t)number;
    return NS_OK;
}

bool ns_picture_sheet_gives_concepts(const ns_picture_sheet *sheet)
{
    for (int concept = 0; concept < sheet->vocabulary->concepts; concept ++) {
        if (*sheet->cells[sheet->first_concept + concept])
            return true;
    }
    return false;
}

ns_status ns_concept_table_reach(ns_concept_table *table, int64_t count, int concepts,
                                 ns_error *err)
{
    if ((double)count * concepts > MOST_CONCEPT_VALUES)
        return ns_fail(err, NS_BAD_INPUT, "pictures times concepts is past the limit of %g",
                       MOST_CONCEPT_VALUES);
    for (; table->count < count; table->count++) {
        table->values = ns_grow(table->values, table->count, (size_t)concepts * sizeof(int32_t));
        for (int concept = 0; concept < concepts; concept ++)
            table->values[(int64_t)table->count * concepts + concept] = NS_UNKNOWN;
    }
    return NS_OK;
}

ns_status ns_picture_sheet_concepts(const ns_picture_sheet *sheet, ns_concept_table *table,
                                    int32_t picture, ns_error *err)
{
    const ns_vocabulary *vocabulary = sheet->vocabulary;
    NS_TRY(ns_concept_table_reach(table, picture + 1, vocabulary->concepts, err));
    int32_t *known = table->values + (int64_t)picture * vocabulary->concepts;
    for (int concept = 0; concept < vocabulary->concepts; concept ++) {
        const char *cell = sheet->cells[sheet->first_concept + concept];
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
