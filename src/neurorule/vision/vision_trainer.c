#include "neurorule/vision/vision_trainer.h"

#include <inttypes.h>

#include "core/log.h"
#include "core/memory.h"
#include "neurorule/vision/regions.h"
#include "vision/mask2former/losses.h"

void ns_vision_trainer_free(ns_vision_trainer *vision_trainer)
{
    free(vision_trainer->features);
    free(vision_trainer->first_entity);
}

static ns_scene scene_of(const ns_neurorule_task *task, int32_t example)
{
    return example == NS_PADDING
               ? (ns_scene){0}
               : ns_scene_at(&task->scenes, NS_TRAIN, task->examples[example].scene);
}

ns_status ns_vision_trainer_fetch(ns_vision_trainer *vision_trainer, const int32_t *shard,
                                  const int32_t *next, int rows, ns_error *err)
{
    ns_scene *scenes = NS_NEW(ns_scene, 2 * rows);
    for (int row = 0; row < rows; row++) {
        scenes[row] = scene_of(vision_trainer->task, shard[row]);
        scenes[rows + row] = scene_of(vision_trainer->task, next[row]);
    }
    ns_status status = ns_image_loader_take(
        vision_trainer->extractor->images, (ns_image_request){scenes, rows, true},
        (ns_image_request){scenes + rows, rows, true}, &vision_trainer->images, err);
    free(scenes);
    return ns_comm_agree(vision_trainer->host, status, err);
}

static ns_targets targets_of(ns_tape *tape, const ns_view *view, ns_true_masks masks, uint64_t key)
{
    int32_t *classes = NS_TAPE_HOST(tape, int32_t, view->count);
    for (int place = 0; place < view->count; place++)
        classes[place] = ns_view_entity(view, place)->category;
    ns_targets targets = {
        .count = view->count, .classes = classes, .masks.size = masks.size, .key = key};
    if (masks.places)
        targets.masks.places =
            NS_TAPE_UPLOAD(tape, masks.places, masks.size.height * masks.size.width);
    else
        targets.masks.boxes = NS_TAPE_UPLOAD(tape, masks.boxes, 4 * view->count);
    return targets;
}

/* Some examples, whose images are the watcher's from `first` on. */
typedef struct {
    const ns_view *views;
    const int32_t *examples;
    int count, first;
    uint64_t key;
    bool learns;
} extraction;

typedef struct {
    ns_mask2former_output segments;
    ns_targets *targets;
    ns_tensor *features;
} extracted;

/* A rank without examples runs one black image, so that all ranks touch the same parameters. */
static extracted extract(const ns_vision_trainer *vision_trainer, ns_tape *tape, extraction v)
{
    ns_feature_extractor *extractor = vision_trainer->extractor;
    const ns_vision_settings *settings = extractor->settings;
    int images = NS_MAX(v.count, 1);
    int64_t skipped = (int64_t)v.first * settings->size.height * settings->size.width;
    ns_image_batch own = {vision_trainer->images.pixels + 3 * skipped,
                          vision_trainer->images.places + skipped};
    const ns_regions *regions =
        ns_find_regions(tape, v.views, v.count, own, images, settings->size);
    uint64_t *keys = NS_TAPE_HOST(tape, uint64_t, images);
    extracted s = {.targets = NS_TAPE_HOST(tape, ns_targets, images)};
    s.targets->padding = true;
    for (int i = 0; i < v.count; i++) {
        keys[i] = ns_subkey(ns_subkey(v.key, NS_FOR_SAMPLER), (uint64_t)v.examples[i]);
        s.targets[i] = targets_of(tape, &v.views[i], regions[i].masks, keys[i]);
    }
    ns_mask2former_call call = ns_feature_extractor_call(extractor, own.pixels, images, false);
    call.input.keys = keys;
    call.input.drop_path = v.learns ? settings->drop_path : 0;
    call.features_only = extractor->sizes.regions && !v.learns;
    s.segments = ns_mask2former_forward(extractor->mask2former, tape, &call);
    const ns_queries *queries = &s.segments.queries;
    if (!call.features_only)
        ns_match_queries(tape, &s.segments, s.targets, settings->points);
    s.features = extractor->sizes.regions
                     ? ns_region_features(tape, s.segments.features, regions)
                     : ns_matched_rows(tape, &s.segments, s.targets, queries->predictions - 1,
                                       queries->states);
    return s;
}

ns_tensor *ns_vision_trainer_forward(ns_vision_trainer *vision_trainer, ns_tape *tape,
                                     const ns_batch *batch, const ns_view *views, int count,
                                     int64_t entities)
{
    extracted s =
        extract(vision_trainer, tape,
                (extraction){views, batch->host_examples, count, batch->micro_step * batch->rows,
                             batch->plan->state.key, true});
    ns_segmentation_loss(tape, &s.segments, s.targets, vision_trainer->extractor->settings->points,
                         batch->plan->global_count, entities);
    return s.features;
}

static void memorise(ns_vision_trainer *vision_trainer, const int32_t *examples, int rows)
{
    ns_tape *tape = &vision_trainer->extractor->tape;
    ns_tape_restart(tape, NS_TAPE_INFER);
    ns_view *views = NS_TAPE_HOST(tape, ns_view, rows);
    int count = 0;
    for (; count < rows && examples[count] != NS_PADDING; count++)
        ns_neurorule_task_view(vision_trainer->task, examples[count], &views[count]);
    const ns_tensor *features =
        extract(vision_trainer, tape, (extraction){views, examples, .count = count}).features;
    const float *row = ns_tape_fetch(tape, features->data, ns_shape_count(features->shape));
    int width = ns_columns(features);
    for (int i = 0; i < count; i++) {
        for (int place = 0; place < views[i].count; place++, row += width)
            memcpy(vision_trainer->features +
                       (vision_trainer->first_entity[examples[i]] + views[i].picks[place]) * width,
                   row, (size_t)width * sizeof *row);
    }
}

/* This rank's examples of a round. */
static void deal(const ns_vision_trainer *vision_trainer, int64_t round, int rows,
                 int32_t *examples)
{
    for (int row = 0; row < rows; row++) {
        int64_t example =
            (round * vision_trainer->host->size + vision_trainer->host->rank) * rows + row;
        examples[row] =
            example < vision_trainer->task->example_count ? (int32_t)example : NS_PADDING;
    }
}

static ns_status memorise_all(ns_vision_trainer *vision_trainer, ns_error *err)
{
    int rows = ns_feature_extractor_batch(vision_trainer->extractor);
    int64_t rounds = ns_ceil_div(vision_trainer->task->example_count,
                                 (int64_t)rows * vision_trainer->host->size);
    int32_t *examples = NS_NEW(int32_t, 2 * rows);
    ns_status status = NS_OK;
    for (int64_t round = 0; status == NS_OK && round < rounds; round++) {
        ns_log_progress("vision is frozen: caching features, %" PRId64 "%%", 100 * round / rounds);
        deal(vision_trainer, round, rows, examples);
        deal(vision_trainer, round + 1, rows, examples + rows);
        status = ns_vision_trainer_fetch(vision_trainer, examples, examples + rows, rows, err);
        if (status == NS_OK) {
            memorise(vision_trainer, examples, rows);
            status = ns_comm_poll_stop(vision_trainer->host,
                                       vision_trainer->task->settings.train.loop.max_seconds, err);
        }
    }
    free(examples);
    return status;
}

ns_status ns_vision_trainer_freeze(ns_vision_trainer *vision_trainer, ns_error *err)
{
    if (vision_trainer->features)
        return NS_OK;
    int64_t examples = vision_trainer->task->example_count;
    vision_trainer->first_entity = NS_NEW(int64_t, examples + 1);
    for (int32_t i = 0; i < examples; i++)
        vision_trainer->first_entity[i + 1] =
            vision_trainer->first_entity[i] + scene_of(vision_trainer->task, i).annotated.count;
    int64_t values =
        vision_trainer->first_entity[examples] * vision_trainer->extractor->sizes.mask2former.width;
    vision_trainer->features = NS_NEW(float, values);
    NS_TRY(memorise_all(vision_trainer, err));
    vision_trainer->host->all_reduce(vision_trainer->host, vision_trainer->features, values,
                                     NS_F32);
    return NS_OK;
}
