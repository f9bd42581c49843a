#include "data/scenes/formats/detections.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "data/scenes/builder/fields.h"

typedef struct {
    ns_scene_builder *builder;
    ns_raw_entities *set; /* the detections or the regions */
    const char *plural;
    ns_text_map classes; /* by category_id */
    int64_t rows, used;
    float *row; /* of the .npy */
} reader;

static int read_class(reader *r, const ns_json_value *record, int32_t image)
{
    ns_scene_builder *builder = r->builder;
    const char *key = ns_json_member(record, "category") ? "category" : "category_name";
    if (ns_json_member(record, key)) {
        const ns_json_value *name = ns_scene_builder_field(builder, record, key, NS_JSON_TEXT);
        int number = name ? *ns_text_slot(&builder->classes.numbers, 0, name->text) : -1;
        if (name && number < 0 && (builder->new_scenes || builder->open_ended))
            ns_scene_builder_note(builder,
                                  ns_scene_builder_drop(builder, image, NS_FOUND_UNKNOWN_CLASS),
                                  "%s", name->text);
        else if (name && number < 0)
            ns_scene_builder_note(builder,
                                  ns_scene_builder_dangling(builder, image, NS_FOUND_UNKNOWN_CLASS),
                                  "the annotations have no class %s", name->text);
        return number;
    }
    const char *id = ns_scene_builder_id(builder, record, "category_id");
    int number = id ? *ns_text_slot(&r->classes, 0, id) : -1;
    const ns_text_list *ids = &builder->class_ids;
    if (id && ids->count == 0)
        ns_scene_builder_note(
            builder, NS_FAULT_CATEGORY,
            "these classes have no category_id; give each detection a \"category\" name");
    else if (id && number < 0)
        ns_scene_builder_note(
            builder, NS_FAULT_CATEGORY,
            "category_id %s is no class; the first is %s (%s) and the last %s (%s)", id,
            ids->texts[0], builder->classes.names.texts[0], ids->texts[ids->count - 1],
            builder->classes.names.texts[ids->count - 1]);
    return number;
}

/* A record may give the size that its boxes go by. */
static void read_size(reader *r, const ns_json_value *record, int32_t image)
{
    ns_scene_builder *builder = r->builder;
    ns_raw_image *own = &builder->images[image], given = {0};
    ns_scene_builder_size(builder, record, own->width == 0 ? own : &given);
    if (given.width == 0 ||
        (abs(given.width - own->width) <= 1 && abs(given.height - own->height) <= 1))
        return;
    char why[64];
    snprintf(why, sizeof why, "this record gives it as %d x %d", given.width, given.height);
    ns_scene_builder_misscaled(
        builder, r->set == &builder->detected ? NS_DETECTED_BOXES : NS_REGION_BOXES, image, why);
}

/* −1 if the record is of no use. */
static int32_t read_image(reader *r, const ns_json_value *record)
{
    ns_scene_builder *builder = r->builder;
    const char *id = builder->at.image = ns_scene_builder_id(builder, record, "image_id");
    if (!id)
        return -1;
    int32_t image = ns_scene_builder_find_image(builder, id);
    if (image < 0 && builder->new_scenes)
        image = ns_scene_builder_add_image(builder, id, NS_TEST);
    if (image < 0) {
        ns_scene_builder_note(builder,
                              ns_scene_builder_dangling(builder, -1, NS_FOUND_UNKNOWN_IMAGE),
                              "the annotations have no such image");
        return -1;
    }
    ns_raw_image *own = &builder->images[image];
    if (own->shares_id && strcmp(own->id, id) == 0)
        ns_scene_builder_note(builder, NS_FAULT_DUPLICATE,
                              "several splits have this image_id; write it like \"%s/%s\"",
                              ns_split_names[own->split], id);
    read_size(r, record, image);
    const ns_json_value *name = ns_scene_builder_option(builder, record, "file_name", NS_JSON_TEXT);
    if (name && *name->text && !own->path)
        own->path = ns_path_beside(builder->at.file, name->text);
    return image;
}

/* Returns the segment's id, or 0. */
static int32_t read_mask(ns_scene_builder *builder, const ns_json_value *record,
                         ns_raw_image *image)
{
    const ns_json_value *segment = ns_json_member(record, "segment");
    if (!segment)
        return 0;
    const ns_json_value *name = ns_scene_builder_field(builder, record, "panoptic", NS_JSON_TEXT);
    char *path = name ? ns_path_beside(builder->at.file, name->text) : NULL;
    if (!image->panoptic[1]) {
        image->panoptic[1] = path;
    } else if (path) {
        if (strcmp(path, image->panoptic[1]) != 0)
            ns_scene_builder_note(builder, NS_FAULT_MASK,
                                  "panoptic is %s, but %s in an earlier detection", path,
                                  image->panoptic[1]);
        free(path);
    }
    return ns_scene_builder_whole(builder, segment, "segment");
}

static ns_status read_features(reader *r, const ns_json_value *record, int64_t index, int32_t *row,
                               ns_error *err)
{
    ns_scene_builder *builder = r->builder;
    const ns_npy *npy = &r->set->features;
    if (!npy->file) {
        *row = ns_scene_builder_features(builder, record);
        return NS_OK;
    }
    if (ns_json_member(record, "features"))
        ns_scene_builder_note(builder, NS_FAULT_FEATURES, "has features, but %s gives them too",
                              npy->path);
    if (index >= npy->rows)
        return NS_OK; /* refused at the end, with both counts */
    *row = (int32_t)index;
    NS_TRY(ns_npy_read(npy, index, 1, r->row, err));
    bool finite = true;
    for (int i = 0; i < builder->feature_size; i++)
        finite = finite && isfinite(r->row[i]);
    if (!finite)
        ns_scene_builder_note(builder, NS_FAULT_FEATURES, "its row of %s is not finite", npy->path);
    return NS_OK;
}

static void read_score(ns_scene_builder *builder, const ns_json_value *record, float *score)
{
    if (ns_scene_builder_real(builder, record, "score", score) && (*score < 0 || *score > 1))
        ns_scene_builder_note(builder, NS_FAULT_FIELD, "score is %g; expected 0 to 1", *score);
}

static ns_status read_record(void *owner, const ns_json_value *record, int64_t index, ns_error *err)
{
    reader *r = owner;
    ns_scene_builder *builder = r->builder;
    r->rows++;
    builder->at.image = NULL;
    int32_t image = ns_scene_builder_enter(builder, "", index, record) ? read_image(r, record) : -1;
    if (image < 0)
        return NS_OK;
    bool detection = r->set == &builder->detected;
    float box[4];
    int category = detection ? read_class(r, record, image) : 0;
    r->used += category >= 0;
    int32_t number = ns_scene_builder_add_entity(
        builder, r->set, image, ns_scene_builder_xywh(builder, record, box), category);
    ns_raw_entity *own = &r->set->list[number];
    if (detection) {
        read_score(builder, record, &own->entity.score);
        own->entity.segment = read_mask(builder, record, &builder->images[image]);
    } else if (!r->set->features.file && !ns_json_member(record, "features")) {
        ns_scene_builder_note(builder, NS_FAULT_FEATURES,
                              "has no features, and data.region_features is not set");
    }
    return read_features(r, record, index, &own->features, err);
}

static ns_status open_features(reader *r, const char *path, ns_error *err)
{
    ns_scene_builder *builder = r->builder;
    ns_npy *npy = &r->set->features;
    NS_TRY(ns_npy_open(npy, path, err));
    if (npy->rows == 0 && npy->shape.rank == 1) /* numpy.array([]), beside an empty list */
        return NS_OK;
    if (npy->shape.rank < 2 || npy->columns < 1 || npy->columns > NS_MAX_FEATURES)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: expected a row of 1 to %d features for each of the %s", path,
                       NS_MAX_FEATURES, r->plural);
    if (builder->feature_size > 0 && npy->columns != builder->feature_size)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: has %" PRId64 " features a row, but the annotated entities have %d",
                       path, npy->columns, builder->feature_size);
    builder->feature_size = (int)npy->columns;
    r->row = NS_NEW(float, builder->feature_size);
    return NS_OK;
}

static ns_status read_file(reader *r, const char *path, const char *features, ns_error *err)
{
    static const ns_json_section annotations[] = {{"annotations", NS_JSON_ARRAY, true, read_record},
                                                  {0}};
    ns_scene_builder *builder = r->builder;
    if (features)
        NS_TRY(open_features(r, features, err));
    builder->at = (ns_place){.file = path};
    /* New scenes in the coco format are their own regions. */
    NS_TRY(builder->new_scenes && r->set == &builder->regions
               ? ns_json_sections(path, annotations, r, err)
               : ns_json_rows(path, read_record, r, err));
    if (features && r->set->features.rows != r->rows)
        return ns_fail(err, NS_BAD_INPUT, "%s: has %" PRId64 " rows, but %s has %" PRId64 " %s",
                       features, r->set->features.rows, path, r->rows, r->plural);
    if (r->used > 0 || r->rows == 0 || builder->new_scenes || builder->image_count == 0 ||
        ns_diagnostics_faults(builder->diagnostics) >
            builder->diagnostics->counts[NS_FAULT_DANGLING])
        return NS_OK;
    return ns_fail(err, NS_BAD_INPUT,
                   "%s: none of its %" PRId64 " %s is of a known image and class; an image_id "
                   "looks like \"%s\"",
                   path, r->rows, r->plural, builder->images[0].id);
}

ns_status ns_read_regions(ns_scene_builder *builder, ns_error *err)
{
    reader r = {.builder = builder, .set = &builder->regions, .plural = "boxes"};
    ns_status status = read_file(&r, builder->sources[NS_SOURCE_REGIONS],
                                 builder->sources[NS_SOURCE_REGION_FEATURES], err);
    free(r.row);
    return status;
}

ns_status ns_read_detections(ns_scene_builder *builder, ns_error *err)
{
    reader r = {.builder = builder, .set = &builder->detected, .plural = "detections"};
    /* Backwards: where files disagree on an id, the first has its way. */
    for (int i = builder->class_ids.count - 1; i >= 0; i--)
        *ns_text_slot(&r.classes, 0, builder->class_ids.texts[i]) = i;
    ns_status status = read_file(&r, builder->sources[NS_SOURCE_DETECTIONS],
                                 builder->sources[NS_SOURCE_FEATURES], err);
    ns_text_map_free(&r.classes);
    free(r.row);
    return status;
}
