#include "data/images/concept_labels.h"

#include <inttypes.h>

#include "core/file.h"

typedef struct {
    ns_image_finder *find;
    void *context;
    ns_concept_table given;
} reader;

ns_status ns_image_number(const ns_image_csv *csv, const char *file, int64_t count, int32_t *number,
                          ns_error *err)
{
    const char *cell = csv->cells[NS_COLUMN_IMAGE];
    double place;
    if (ns_cell_number("image", cell, &place, err) != NS_OK || place < 0 ||
        place >= (double)count || place != floor(place))
        return ns_fail(err, NS_BAD_INPUT,
                       "image is \"%.80s\"; expected a picture's number in %s, 0 to %" PRId64, cell,
                       file, count - 1);
    *number = (int32_t)place;
    return NS_OK;
}

static ns_status take_row(void *context, const ns_image_csv *csv, ns_error *err)
{
    reader *r = context;
    if (!ns_image_csv_gives_concepts(csv))
        return NS_OK;
    int32_t image;
    NS_TRY(r->find(r->context, csv, &image, err));
    return ns_image_csv_concepts(csv, &r->given, image, err);
}

ns_status ns_concept_labels_read(ns_split *train, const ns_dataset_settings *settings,
                                 const ns_knowledge *knowledge, ns_image_finder *find,
                                 void *context, ns_error *err)
{
    const char *path = settings->concept_labels;
    if (!*path)
        return NS_OK;
    if (!ns_exists(path))
        return ns_config_fail(settings->config, "data.concept_labels", err, "%s: no such file",
                              path);
    reader r = {.find = find, .context = context};
    ns_image_csv csv;
    ns_status status = ns_image_csv_open(&csv, path, knowledge, err);
    if (status == NS_OK && !csv.has_concepts)
        status = ns_csv_require(csv.csv, csv.first_concept, err);
    if (status == NS_OK)
        status = ns_image_csv_check_spelling(
            &csv, csv.first_concept, csv.first_concept + knowledge->vocabulary.concepts, err);
    if (status == NS_OK)
        status = ns_image_csv_walk(&csv, take_row, &r, err);
    if (status == NS_OK && r.given.count > 0)
        status = ns_concept_table_reach(&r.given, train->images.count,
                                        knowledge->vocabulary.concepts, err);
    train->given = r.given.values;
    ns_image_csv_close(&csv);
    return status;
}
