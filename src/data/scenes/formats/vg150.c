/* VG150: arrays in VG-SGG.h5, whose rows follow image_data.json. */
#include <inttypes.h>
#include <math.h>

#include "core/memory.h"
#include "data/scenes/formats/format.h"
#include "data/scenes/formats/vg_files.h"
#include "io/h5.h"

#define SCALED_SIDE 1024.0
#define BENCHMARK_VALIDATION 5000

enum {
    SPLIT,
    FIRST_BOX,
    LAST_BOX,
    FIRST_RELATION,
    LAST_RELATION,
    LABELS,
    BOXES,
    ENDS,
    PREDICATES,
    TABLES,
};

static const struct {
    const char *name;
    int columns, rows_like;
} layout[TABLES] = {
    {"split", 1, SPLIT},           {"img_to_first_box", 1, SPLIT},
    {"img_to_last_box", 1, SPLIT}, {"img_to_first_rel", 1, SPLIT},
    {"img_to_last_rel", 1, SPLIT}, {"labels", 1, LABELS},
    {"boxes_1024", 4, LABELS},     {"relationships", 2, ENDS},
    {"predicates", 1, ENDS},
};

typedef struct {
    ns_scene_builder *builder;
    ns_h5_table tables[TABLES];
    int64_t taken[TABLES]; /* rows of LABELS and ENDS that images have claimed */
} reader;

typedef struct {
    int32_t begin, end;
} range;

/* Floats hold whole numbers exactly up to 2^24. */
static ns_status check_values(const ns_h5_table *table, const char *path, int which, ns_error *err)
{
    for (int64_t at = 0; !table->integers && at < table->rows * table->columns; at++) {
        double value = ns_h5_at(table, at);
        if (!(fabs(value) < 0x1p24) || (which != BOXES && value != floor(value)))
            return ns_fail(err, NS_BAD_INPUT,
                           "%s: %s[%" PRId64 "] is %g; expected a %snumber, below 2^24 in size",
                           path, layout[which].name, at / table->columns, value,
                           which == BOXES ? "" : "whole ");
    }
    return NS_OK;
}

static int32_t whole_at(const reader *r, int table, int64_t at)
{
    return (int32_t)ns_h5_at(&r->tables[table], at);
}

static ns_status read_tables(reader *r, const char *path, ns_error *err)
{
    for (int i = 0; i < TABLES; i++) {
        ns_h5_table *table = &r->tables[i];
        NS_TRY(ns_h5_read(table, path, layout[i].name, err));
        int64_t rows = r->tables[layout[i].rows_like].rows;
        if (table->rows != rows || table->columns != layout[i].columns)
            return ns_fail(
                err, NS_BAD_INPUT,
                "%s: the data set %s is %" PRId64 " x %" PRId64 "; expected %" PRId64 " x %d", path,
                layout[i].name, table->rows, table->columns, rows, layout[i].columns);
        NS_TRY(check_values(table, path, i, err));
    }
    return NS_OK;
}

/* An image's rows of a table, from the tables `first` and `first` + 1. Empty after a fault. */
static range read_range(reader *r, int32_t image, int first, int table)
{
    int32_t low = whole_at(r, first, image), high = whole_at(r, first + 1, image);
    int64_t rows = r->tables[table].rows;
    if (low == -1)
        return (range){0, 0};
    r->builder->at.list = NULL;
    if (low < 0 || high < low - 1 || high >= rows) {
        ns_scene_builder_note(
            r->builder, NS_FAULT_FIELD, "%s and %s are %d and %d, but %s has %" PRId64 " rows",
            layout[first].name, layout[first + 1].name, low, high, layout[table].name, rows);
        return (range){0, 0};
    }
    if ((r->taken[table] += high + 1 - low) > rows) {
        ns_scene_builder_note(r->builder, NS_FAULT_FIELD, "images share rows of %s",
                              layout[table].name);
        return (range){0, 0};
    }
    return (range){low, high + 1};
}

/* Ids start at 1. */
static int read_category(reader *r, int table, int32_t row, const ns_raw_names *names)
{
    int32_t id = whole_at(r, table, row);
    r->builder->at.list = layout[table].name;
    r->builder->at.index = row;
    if (id >= 1 && id <= names->names.count)
        return id - 1;
    ns_scene_builder_note(r->builder, NS_FAULT_CATEGORY,
                          "is %d, but the dictionary's %s are 1 to %d", id, names->plural,
                          names->names.count);
    return -1;
}

static void read_entity(reader *r, int32_t image, int32_t row)
{
    ns_scene_builder *builder = r->builder;
    int category = read_category(r, LABELS, row, &builder->classes);
    double given[4]; /* cx, cy, w, h */
    for (int i = 0; i < 4; i++)
        given[i] = ns_h5_at(&r->tables[BOXES], 4 * (int64_t)row + i);
    int sides[2] = {builder->images[image].width, builder->images[image].height};
    double scale = NS_MAX(sides[0], sides[1]) / SCALED_SIDE;
    float box[4];
    for (int i = 0; i < 4; i++) {
        int axis = i % 2;
        double low = given[axis] - given[axis + 2] / 2;
        low = r->tables[BOXES].integers ? trunc(low) : low; /* as the benchmark's loader */
        box[i] = (float)(scale * (i < 2 ? low : low + given[axis + 2]));
    }
    builder->at.list = layout[BOXES].name;
    ns_scene_builder_add_entity(builder, &builder->annotated, image, box, category);
}

/* Returns whether the image has relations. */
static bool read_image(reader *r, int32_t image)
{
    ns_scene_builder *builder = r->builder;
    ns_raw_image *own = &builder->images[image];
    builder->at = (ns_place){.file = builder->sources[NS_SOURCE_ANNOTATIONS], .image = own->id};
    ns_scene_builder_measure(builder, image);
    if (own->width == 0) {
        builder->at.file = own->file;
        ns_scene_builder_note(builder, NS_FAULT_FIELD,
                              "its boxes need a width and a height, or the picture");
        return false;
    }
    own->file = builder->at.file;
    int32_t split = whole_at(r, SPLIT, image), first = builder->annotated.count;
    if (split < NS_TRAIN || split > NS_TEST)
        ns_scene_builder_note(builder, NS_FAULT_FIELD, "split is %d; expected 0, 1 or 2", split);
    else
        own->split = (ns_split_id)split;
    range boxes = read_range(r, image, FIRST_BOX, LABELS);
    range relations = read_range(r, image, FIRST_RELATION, ENDS);
    for (int32_t row = boxes.begin; row < boxes.end; row++)
        read_entity(r, image, row);
    for (int32_t row = relations.begin; row < relations.end; row++) {
        int predicate = read_category(r, PREDICATES, row, &builder->predicates);
        int32_t rows[2], ends[2];
        for (int i = 0; i < 2; i++) {
            rows[i] = whole_at(r, ENDS, 2 * (int64_t)row + i);
            ends[i] =
                rows[i] >= boxes.begin && rows[i] < boxes.end ? first + rows[i] - boxes.begin : -1;
        }
        builder->at.list = layout[ENDS].name;
        if (ends[0] < 0 || ends[1] < 0)
            ns_scene_builder_note(builder,
                                  ns_scene_builder_dangling(builder, image, NS_FOUND_DANGLING),
                                  "boxes %d and %d are not both of this image", rows[0], rows[1]);
        ns_scene_builder_add_relation(builder,
                                      (ns_raw_relation){image, ends[0], ends[1], predicate});
    }
    return relations.end > relations.begin;
}

static ns_status count_record(void *count, const ns_json_value *record NS_UNUSED,
                              int64_t index NS_UNUSED, ns_error *err NS_UNUSED)
{
    ++*(int64_t *)count;
    return NS_OK;
}

/* Visual Genome's own rows lack its corrupted images. Other data in this layout has a row for each.
 */
static ns_status read_image_list(reader *r, ns_error *err)
{
    static const char *const corrupted[] = {"1592", "1722", "4616", "4617", NULL};
    ns_scene_builder *builder = r->builder;
    const char *list = builder->sources[NS_SOURCE_SIZES];
    int64_t listed = 0, rows = r->tables[SPLIT].rows;
    NS_TRY(ns_json_each(list, NS_JSON_ARRAY, count_record, &listed, err));
    NS_TRY(ns_read_vg_images(builder, listed == rows ? (const char *[]){NULL} : corrupted, err));
    if (rows == builder->image_count)
        return NS_OK;
    NS_TRY(ns_diagnostics_check(builder->diagnostics, err));
    return ns_fail(err, NS_BAD_INPUT,
                   "%s: has %" PRId64 " images, but %s has %" PRId64
                   ", or %d without Visual Genome's corrupted 1592, 1722, 4616 and 4617",
                   builder->sources[NS_SOURCE_ANNOTATIONS], rows, list, listed,
                   builder->image_count);
}

/* The first training images with relations, unless the file has a validation split. */
static ns_status take_validation(ns_scene_builder *builder, const bool *related, ns_error *err)
{
    int64_t wanted = builder->settings->vg150_validation, available = 0;
    for (int32_t image = 0; image < builder->image_count; image++) {
        if (builder->images[image].split == NS_VALIDATION)
            return NS_OK;
        available += related[image] && builder->images[image].split == NS_TRAIN;
    }
    if (wanted < 0) /* the benchmark's number would take too much of a smaller set */
        wanted = available >= 10 * (int64_t)BENCHMARK_VALIDATION ? BENCHMARK_VALIDATION : 0;
    if (wanted > 0 && available <= wanted && ns_diagnostics_faults(builder->diagnostics) == 0)
        return ns_config_fail(builder->settings->config, "data.vg150_validation", err,
                              "%" PRId64 " would leave none of the %" PRId64
                              " training images with relations",
                              wanted, available);
    builder->carved[NS_VALIDATION] = wanted > 0;
    for (int32_t image = 0; image < builder->image_count; image++) {
        if (related[image] && builder->images[image].split == NS_TRAIN && wanted-- > 0)
            builder->images[image].split = NS_VALIDATION;
    }
    return NS_OK;
}

static ns_status read_files(reader *r, ns_error *err)
{
    ns_scene_builder *builder = r->builder;
    builder->ends_at_last_pixel = true;
    NS_TRY(read_tables(r, builder->sources[NS_SOURCE_ANNOTATIONS], err));
    NS_TRY(ns_read_vg_dictionary(builder, err));
    NS_TRY(read_image_list(r, err));
    bool *related = NS_NEW(bool, builder->image_count);
    for (int32_t image = 0; image < builder->image_count; image++)
        related[image] = read_image(r, image);
    ns_status status = take_validation(builder, related, err);
    free(related);
    return status;
}

static ns_status read_vg150(ns_scene_builder *builder, ns_error *err)
{
    reader r = {.builder = builder};
    ns_status status = read_files(&r, err);
    for (int i = 0; i < TABLES; i++)
        free(r.tables[i].values);
    return status;
}

const ns_scene_format ns_vg150_format = {
    read_vg150,
    {
        [NS_SOURCE_ANNOTATIONS] = NS_REQUIRED("VG-SGG-with-attri.h5", "VG-SGG.h5"),
        [NS_SOURCE_DICTIONARY] = NS_REQUIRED("VG-SGG-dicts-with-attri.json", "VG-SGG-dicts.json"),
        [NS_SOURCE_SIZES] = NS_REQUIRED("image_data.json"),
    },
};
