#include "data/images/concept_labels.h"

#include <inttypes.h>

#include "core/file.h"

typedef struct {
    ns_picture_finder *find;
    void *context;
    ns_concept_table given;
} reader;

ns_status ns_picture_number(const ns_picture_sheet *sheet, const char *file, int64_t count,
                            int32_t *number, ns_error *err)
{
    const char *cell = sheet->cells[NS_COLUMN_IMAGE];
    double place;
    if (ns_cell_number("image", cell, &place, err) != NS_OK || place < 0 ||
        place >= (double)count || place != floor(place))
        return ns_fail(err, NS_BAD_INPUT,
                       "image is \"%.80s\"; expected a picture's number in %s, 0 to %" PRId64, cell,
                       file, count - 1);
    *number = (int32_t)place;
    return NS_OK;
}

static ns_status take_row(void *context, const ns_picture_sheet *sheet, ns_error *err)
{
    reader *r = context;
    if (!ns_picture_sheet_gives_concepts(sheet))
        return NS_OK;
    int32_t picture;
    NS_TRY(r->find(r->context, sheet, &picture, err));
    return ns_picture_sheet_concepts(sheet, &r->given, picture, err);
}

ns_status ns_concept_labels_read(ns_split *train, const ns_config *config,
                                 const ns_knowledge *knowledge, ns_picture_finder *find,
                                 void *context, ns_error *err)
{
    const char *path = ns_config_text(config, "data.concept_labels");
    if (!*path)
        return NS_OK;
    if (!ns_exists(path))
        return ns_config_fail(config, "data.concept_labels", err, "%s: no such file", path);
    reader r = {.find = find, .context = context};
    ns_picture_sheet sheet;
    ns_status status = ns_picture_sheet_open(&sheet, path, knowledge, err);
    if (status == NS_OK && !sheet.has_concepts)
        status = ns_sheet_require(sheet.sheet, sheet.first_concept, err);
    if (status == NS_OK)
        status = ns_picture_sheet_check_spelling(
            &sheet, sheet.first_concept, sheet.first_concept + knowledge->vocabulary.concepts, err);
    if (status == NS_OK)
        status = ns_picture_sheet_walk(&sheet, take_row, &r, err);
    if (status == NS_OK && r.given.count > 0)
        status = ns_concept_table_reach(&r.given, train->pictures.count,
                                        knowledge->vocabulary.concepts, err);
    train->given = r.given.values;
    ns_picture_sheet_close(&sheet);
    return status;
}
