#include "neurorule/vision/feature_extractor.h"

#include "core/memory.h"
#include "data/levels.h"
#include "data/scenes/box_matching.h"
#include "io/images/image.h"
#include "neurorule/vision/regions.h"
#include "vision/mask2former/panoptic.h"

#define PIXELS_AT_ONCE 131072
#define MOST_AT_ONCE 16

const ns_key ns_eye_keys[] = {
    {"vision.model", NS_KEY_CHOICE, "none", .choices = "none, mask2former"},
    {"vision.size", NS_KEY_LIST, "[512]", .low = 16, .high = 2048},
    {"vision.rate_scale", NS_KEY_REAL, "1", .low = 1e-6, .high = 1e6},
    {"vision.backbone_rate_scale", NS_KEY_REAL, "0.1", .high = 1e6},
    {"vision.drop_path", NS_KEY_REAL, "0.3", .high = 0.9},
    {"vision.points", NS_KEY_INT, "12544", .low = 4, .high = 100000},
    {"vision.recompute", NS_KEY_BOOL, .fallback = "false"},
    {"vision.threshold", NS_KEY_REAL, "0.8", .high = 1},
    {0},
};

bool ns_has_vision(const ns_config *config)
{
    return ns_config_choice(config, "vision.model") != 0;
}

ns_status ns_check_eye_keys(const ns_config *config, ns_error *err)
{
    static const char *const rivals[] = {"data.detections", "data.features", "data.regions"};
    if (!ns_has_vision(config))
        return *ns_config_text(config, "vision.weights")
                   ? ns_config_fail(config, "vision.weights", err,
                                    "needs vision.model = \"mask2former\"")
                   : NS_OK;
    for (int i = 0; i < NS_COUNT(rivals); i++) {
        if (*ns_config_text(config, rivals[i]))
            return ns_config_fail(
                config, rivals[i], err,
                "with vision.model, entities and features come from the pictures");
    }
    int sides = ns_config_table(config, "vision.size")->columns;
    if (sides < 1 || sides > 2)
        return ns_config_fail(config, "vision.size", err, "expected [side] or [height, width]");
    return ns_check_levels(config, err);
}

ns_eye *ns_eye_new(ns_params *params, const ns_config *config, ns_eye_sizes sizes)
{
    const ns_int_table *sides = ns_config_table(config, "vision.size");
    ns_eye *eye = NS_NEW(ns_eye, 1);
    *eye = (ns_eye){config, sizes, ns_segmenter_declare(params, sizes.segmenter),
                    .size = {sides->values[0], sides->values[sides->columns - 1]}};
    eye->levels =
        ns_levels_of_config(config).white > 0 ? ns_levels_of_config(config) : sizes.levels;
    eye->photos = ns_photos_new(eye->size, eye->levels);
    const ns_segmenter *segmenter = eye->segmenter;
    for (int i = segmenter->first; i < segmenter->end; i++)
        params->list[i].rate_scale =
            (float)ns_config_real(config, i < segmenter->backbone_end ? "vision.backbone_rate_scale"
                                                                      : "vision.rate_scale");
    return eye;
}

void ns_eye_free(ns_eye *eye)
{
    if (!eye)
        return;
    ns_photos_free(eye->photos);
    ns_tape_free(&eye->tape);
    free(eye->segmenter);
    free(eye);
}

int ns_eye_room(const ns_eye *eye)
{
    return NS_MAX(1, NS_MIN(PIXELS_AT_ONCE / (eye->size.height * eye->size.width), MOST_AT_ONCE));
}

ns_segmenter_call ns_eye_call(ns_eye *eye, const uint8_t *pixels, int count, bool open)
{
    return (ns_segmenter_call){
        {pixels, count, eye->size, .recompute = ns_config_bool(eye->config, "vision.recompute")},
        .frozen_backbone = ns_config_real(eye->config, "vision.backbone_rate_scale") == 0,
        .texts = &eye->class_texts,
        .class_bias = open ? NULL : eye->class_bias};
}

static void detect(ns_eye *eye, const ns_segments *segments, int picture, ns_scene *scene)
{
    ns_tape *tape = &eye->tape;
    const ns_queries *queries = &segments->queries;
    int64_t first = ns_query_row(queries, picture, queries->predictions - 1, 0),
            count = queries->queries;
    int classes = eye->sizes.segmenter.classes, width = eye->sizes.segmenter.width;
    ns_query_outputs outputs = {queries->queries, classes,
                                .size = ns_extent_of(segments->features)};
    outputs.class_logits =
        ns_tape_fetch(tape, segments->logits->data + first * (classes + 1), count * (classes + 1));
    outputs.mask_logits = ns_tape_fetch(tape, ns_mask_logits(tape, segments, picture),
                                        count * outputs.size.height * outputs.size.width);
    ns_entity_rules rules = {{scene->height, scene->width},
                             (float)ns_config_real(eye->config, "vision.threshold"),
                             (int)ns_config_int(eye->config, "data.max_detections"),
                             eye->sizes.things};
    ns_found_entities *found = NS_TAPE_HOST(tape, ns_found_entities, 1);
    int32_t *map = eye->sizes.panoptic
                       ? NS_TAPE_HOST(tape, int32_t, (int64_t)scene->height * scene->width)
                       : NULL;
    if (map)
        ns_find_segments(&outputs, rules, found, map);
    else
        ns_find_boxes(&outputs, rules, found);
    ns_match_detections(found->list, found->count, &scene->annotated);
    const float *states = ns_tape_fetch(tape, queries->states->data + first * width, count * width);
    float *features = NS_TAPE_HOST(tape, float, found->count *width);
    for (int i = 0; i < found->count; i++)
        memcpy(features + i * width, states + (found->list[i].segment - 1) * width,
               (size_t)width * sizeof *features);
    scene->detected = (ns_entities){found->count, found->list, features, "", map};
}

static void describe_regions(ns_eye *eye, ns_tensor *features, ns_scene *scenes, int count,
                             ns_photo_batch batch)
{
    ns_view *views = NS_TAPE_HOST(&eye->tape, ns_view, count);
    for (int i = 0; i < count; i++)
        ns_view_scene(&views[i], &scenes[i], NS_VIEW_ANNOTATED, (ns_held_out){0});
    ns_tensor *means = ns_region_features(
        &eye->tape, features, ns_find_regions(&eye->tape, views, count, batch, count, eye->size));
    const float *rows = ns_tape_fetch(&eye->tape, means->data, ns_shape_count(means->shape));
    for (ns_scene *scene = scenes; scene < scenes + count; scene++) {
        scene->annotated.features = rows;
        rows += scene->annotated.count * ns_columns(means);
    }
}

ns_status ns_eye_see(ns_eye *eye, ns_scene *scenes, int count, ns_photo_order next, bool open,
                     ns_error *err)
{
    ns_photo_batch batch;
    next.masks = eye->sizes.regions;
    NS_TRY(ns_photos_take(eye->photos, (ns_photo_order){scenes, count, next.masks}, next, &batch,
                          err));
    for (const ns_scene *scene = scenes; scene < scenes + count; scene++) {
        if ((int64_t)scene->width * scene->height > NS_MOST_PIXELS)
            return ns_fail(err, NS_BAD_INPUT,
                           "image %.200s: is annotated as %d x %d; the limit is %d pixels",
                           scene->id, scene->width, scene->height, NS_MOST_PIXELS);
    }
    ns_segmenter_call call = ns_eye_call(eye, batch.pixels, count, open);
    call.features_only = eye->sizes.regions;
    ns_tape_restart(&eye->tape, NS_TAPE_INFER);
    ns_segments segments = ns_segment(eye->segmenter, &eye->tape, &call);
    if (eye->sizes.regions)
        describe_regions(eye, segments.features, scenes, count, batch);
    for (int i = 0; !eye->sizes.regions && i < count; i++)
        detect(eye, &segments, i, &scenes[i]);
    return NS_OK;
}
