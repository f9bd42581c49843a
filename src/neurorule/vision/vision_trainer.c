#include "neurorule/vision/vision_trainer.h"

#include <inttypes.h>

#include "core/log.h"
#include "core/memory.h"
#include "neurorule/vision/regions.h"
#include "vision/mask2former/targets.h"

void ns_watcher_free(ns_watcher *watcher)
{
    free(watcher->features);
    free(watcher->first_entity);
}

static ns_scene scene_of(const ns_study *study, int32_t example)
{
    return example == NS_PADDING
               ? (ns_scene){0}
               : ns_scene_at(&study->scenes, NS_TRAIN, study->examples[example].scene);
}

ns_status ns_watcher_fetch(ns_watcher *watcher, const int32_t *shard, const int32_t *next, int rows,
                           ns_error *err)
{
    ns_scene *scenes = NS_NEW(ns_scene, 2 * rows);
    for (int row = 0; row < rows; row++) {
        scenes[row] = scene_of(watcher->study, shard[row]);
        scenes[rows + row] = scene_of(watcher->study, next[row]);
    }
    ns_status status =
        ns_photos_take(watcher->eye->photos, (ns_photo_order){scenes, rows, true},
                       (ns_photo_order){scenes + rows, rows, true}, &watcher->photos, err);
    free(scenes);
    return ns_comm_agree(watcher->host, status, err);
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

/* Some examples, whose pictures are the watcher's from `first` on. */
typedef struct {
    const ns_view *views;
    const int32_t *examples;
    int count, first;
    uint64_t key;
    bool learns;
} viewing;

typedef struct {
    ns_segments segments;
    ns_targets *targets;
    ns_tensor *features;
} sight;

/* A rank without examples runs one black picture, so that all ranks touch the same parameters. */
static sight look(const ns_watcher *watcher, ns_tape *tape, viewing v)
{
    ns_eye *eye = watcher->eye;
    int pictures = NS_MAX(v.count, 1);
    int64_t skipped = (int64_t)v.first * eye->size.height * eye->size.width;
    ns_photo_batch photos = {watcher->photos.pixels + 3 * skipped,
                             watcher->photos.places + skipped};
    const ns_regions *regions =
        ns_find_regions(tape, v.views, v.count, photos, pictures, eye->size);
    uint64_t *keys = NS_TAPE_HOST(tape, uint64_t, pictures);
    sight s = {.targets = NS_TAPE_HOST(tape, ns_targets, pictures)};
    s.targets->padding = true;
    for (int i = 0; i < v.count; i++) {
        keys[i] = ns_subkey(ns_subkey(v.key, NS_FOR_SAMPLER), (uint64_t)v.examples[i]);
        s.targets[i] = targets_of(tape, &v.views[i], regions[i].masks, keys[i]);
    }
    ns_segmenter_call call = ns_eye_call(eye, photos.pixels, pictures, false);
    call.showing.keys = keys;
    call.showing.drop_path = v.learns ? (float)ns_config_real(eye->config, "vision.drop_path") : 0;
    call.features_only = eye->sizes.regions && !v.learns;
    s.segments = ns_segment(eye->segmenter, tape, &call);
    const ns_queries *queries = &s.segments.queries;
    if (!call.features_only)
        ns_match_queries(tape, &s.segments, s.targets,
                         (int)ns_config_int(eye->config, "vision.points"));
    s.features = eye->sizes.regions ? ns_region_features(tape, s.segments.features, regions)
                                    : ns_matched_rows(tape, &s.segments, s.targets,
                                                      queries->predictions - 1, queries->states);
    return s;
}

ns_tensor *ns_watch(ns_watcher *watcher, ns_tape *tape, const ns_batch *batch, const ns_view *views,
                    int count, int64_t entities)
{
    sight s = look(watcher, tape,
                   (viewing){views, batch->host_examples, count, batch->piece * batch->rows,
                             batch->plan->state.key, true});
    ns_segmentation_loss(tape, &s.segments, s.targets,
                         (int)ns_config_int(watcher->eye->config, "vision.points"),
                         batch->plan->global_count, entities);
    return s.features;
}

static void memorise(ns_watcher *watcher, const int32_t *examples, int rows)
{
    ns_tape *tape = &watcher->eye->tape;
    ns_tape_restart(tape, NS_TAPE_INFER);
    ns_view *views = NS_TAPE_HOST(tape, ns_view, rows);
    int count = 0;
    for (; count < rows && examples[count] != NS_PADDING; count++)
        ns_study_view(watcher->study, examples[count], &views[count]);
    const ns_tensor *features =
        look(watcher, tape, (viewing){views, examples, .count = count}).features;
    const float *row = ns_tape_fetch(tape, features->data, ns_shape_count(features->shape));
    int width = ns_columns(features);
    for (int i = 0; i < count; i++) {
        for (int place = 0; place < views[i].count; place++, row += width)
            memcpy(watcher->features +
                       (watcher->first_entity[examples[i]] + views[i].picks[place]) * width,
                   row, (size_t)width * sizeof *row);
    }
}

/* This rank's examples of a round. */
static void deal(const ns_watcher *watcher, int64_t round, int rows, int32_t *examples)
{
    for (int row = 0; row < rows; row++) {
        int64_t example = (round * watcher->host->size + watcher->host->rank) * rows + row;
        examples[row] = example < watcher->study->example_count ? (int32_t)example : NS_PADDING;
    }
}

static ns_status memorise_all(ns_watcher *watcher, ns_error *err)
{
    int rows = ns_eye_room(watcher->eye);
    int64_t rounds =
        ns_ceil_div(watcher->study->example_count, (int64_t)rows * watcher->host->size);
    int32_t *examples = NS_NEW(int32_t, 2 * rows);
    ns_status status = NS_OK;
    for (int64_t round = 0; status == NS_OK && round < rounds; round++) {
        ns_log_progress("vision is frozen: caching features, %" PRId64 "%%", 100 * round / rounds);
        deal(watcher, round, rows, examples);
        deal(watcher, round + 1, rows, examples + rows);
        status = ns_watcher_fetch(watcher, examples, examples + rows, rows, err);
        if (status == NS_OK) {
            memorise(watcher, examples, rows);
            status = ns_comm_poll_stop(
                watcher->host, ns_config_real(watcher->eye->config, "train.max_seconds"), err);
        }
    }
    free(examples);
    return status;
}

ns_status ns_watcher_freeze(ns_watcher *watcher, ns_error *err)
{
    if (watcher->features)
        return NS_OK;
    int64_t examples = watcher->study->example_count;
    watcher->first_entity = NS_NEW(int64_t, examples + 1);
    for (int32_t i = 0; i < examples; i++)
        watcher->first_entity[i + 1] =
            watcher->first_entity[i] + scene_of(watcher->study, i).annotated.count;
    int64_t values = watcher->first_entity[examples] * watcher->eye->sizes.segmenter.width;
    watcher->features = NS_NEW(float, values);
    NS_TRY(memorise_all(watcher, err));
    watcher->host->all_reduce(watcher->host, watcher->features, values, NS_F32);
    return NS_OK;
}
