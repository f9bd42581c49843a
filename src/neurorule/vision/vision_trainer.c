#include "neurorule/vision/vision_trainer.h"

#include <errno.h>
#include <inttypes.h>

#include "core/log.h"
#include "core/memory.h"
#include "data/images/set_builder.h"
#include "neurorule/vision/regions.h"
#include "vision/mask2former/losses.h"

void ns_vision_trainer_free(ns_vision_trainer *trainer)
{
    if (trainer->mapped)
        ns_mapping_close(trainer->mapped);
    free(trainer->mapped);
    ns_image_set_free(&trainer->features);
    free(trainer->first_entity);
}

static ns_scene scene_of(const ns_neurorule_task *task, int32_t example)
{
    return example == NS_PADDING
               ? (ns_scene){0}
               : ns_scene_at(&task->scenes, NS_TRAIN, task->examples[example].scene);
}

ns_status ns_vision_trainer_fetch(ns_vision_trainer *trainer, const int32_t *shard,
                                  const int32_t *next, int rows, ns_error *err)
{
    ns_scene *scenes = NS_NEW(ns_scene, 2 * rows);
    for (int row = 0; row < rows; row++) {
        scenes[row] = scene_of(trainer->task, shard[row]);
        scenes[rows + row] = scene_of(trainer->task, next[row]);
    }
    ns_status status =
        ns_image_loader_take(trainer->extractor->images, trainer->extractor->tape.backend,
                             (ns_image_request){scenes, rows, true},
                             (ns_image_request){scenes + rows, rows, true}, &trainer->images, err);
    free(scenes);
    return ns_comm_agree(trainer->host, status, err);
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

/* Some examples, whose images are the trainer's from `first` on. */
typedef struct {
    const ns_view *views;
    const int32_t *examples;
    int count, first;
    uint64_t key;
    bool training;
} extract_args;

typedef struct {
    ns_mask2former_output output;
    ns_targets *targets;
    ns_tensor *features;
} extract_result;

/* A rank without examples runs one black image, so that all ranks touch the same parameters. */
static extract_result extract(const ns_vision_trainer *trainer, ns_tape *tape, extract_args args)
{
    ns_feature_extractor *extractor = trainer->extractor;
    const ns_vision_settings *settings = extractor->settings;
    int images = NS_MAX(args.count, 1);
    int64_t skipped = (int64_t)args.first * settings->size.height * settings->size.width;
    ns_image_batch own = {trainer->images.pixels + 3 * skipped, trainer->images.places + skipped};
    const ns_regions *regions =
        ns_find_regions(tape, args.views, args.count, own, images, settings->size);
    uint64_t *keys = NS_TAPE_HOST(tape, uint64_t, images);
    extract_result out = {.targets = NS_TAPE_HOST(tape, ns_targets, images)};
    out.targets->padding = true;
    for (int i = 0; i < args.count; i++) {
        keys[i] = ns_subkey(ns_subkey(args.key, NS_FOR_SAMPLER), (uint64_t)args.examples[i]);
        out.targets[i] = targets_of(tape, &args.views[i], regions[i].masks, keys[i]);
    }
    ns_mask2former_call call = ns_feature_extractor_call(extractor, own.pixels, images, false);
    call.input.keys = keys;
    call.input.drop_path = args.training ? settings->drop_path : 0;
    call.features_only = extractor->sizes.regions && !args.training;
    out.output = ns_mask2former_forward(extractor->mask2former, tape, &call);
    const ns_queries *queries = &out.output.queries;
    if (!call.features_only)
        ns_match_queries(tape, &out.output, out.targets, settings->points);
    out.features = extractor->sizes.regions
                       ? ns_region_features(tape, out.output.features, regions)
                       : ns_matched_rows(tape, &out.output, out.targets, queries->predictions - 1,
                                         queries->states);
    return out;
}

ns_tensor *ns_vision_trainer_forward(ns_vision_trainer *trainer, ns_tape *tape,
                                     const ns_batch *batch, const ns_view *views, int count,
                                     int64_t entities)
{
    extract_result out =
        extract(trainer, tape,
                (extract_args){views, batch->host_examples, count, batch->micro_step * batch->rows,
                               batch->plan->state.key, true});
    ns_segmentation_loss(tape, &out.output, out.targets, trainer->extractor->settings->points,
                         batch->plan->global_count, entities);
    return out.features;
}

/* `out` begins with the features of entity `first`. */
static void extract_batch(ns_vision_trainer *trainer, const int32_t *examples, int rows,
                          int64_t first, float *out)
{
    ns_tape *tape = &trainer->extractor->tape;
    ns_tape_restart(tape, NS_TAPE_INFER);
    ns_view *views = NS_TAPE_HOST(tape, ns_view, rows);
    int count = 0;
    for (; count < rows && examples[count] != NS_PADDING; count++)
        ns_neurorule_task_view(trainer->task, examples[count], &views[count]);
    const ns_tensor *features =
        extract(trainer, tape, (extract_args){views, examples, .count = count}).features;
    const float *row = ns_tape_fetch(tape, features->data, ns_shape_count(features->shape));
    int width = ns_columns(features);
    for (int i = 0; i < count; i++) {
        for (int place = 0; place < views[i].count; place++, row += width)
            memcpy(out +
                       (trainer->first_entity[examples[i]] - first + views[i].picks[place]) * width,
                   row, (size_t)width * sizeof *row);
    }
}

/* This rank's examples of a round. */
static void list_examples(const ns_vision_trainer *trainer, int64_t round, int rows,
                          int32_t *examples)
{
    for (int row = 0; row < rows; row++) {
        int64_t example = (round * trainer->host->size + trainer->host->rank) * rows + row;
        examples[row] = example < trainer->task->example_count ? (int32_t)example : NS_PADDING;
    }
}

static void cache_round(ns_vision_trainer *trainer, ns_set_builder *builder, int64_t round,
                        const int32_t *examples, int rows)
{
    int64_t each = (int64_t)rows * trainer->host->size, first = trainer->first_entity[round * each];
    int64_t count =
        trainer->first_entity[NS_MIN((round + 1) * each, trainer->task->example_count)] - first;
    float *features = NS_NEW(float, count * builder->images.channels);
    extract_batch(trainer, examples, rows, first, features);
    trainer->host->all_reduce(trainer->host, features, count * builder->images.channels, NS_F32);
    ns_set_builder_put(builder, first, count, features);
    free(features);
}

static ns_status cache_all(ns_vision_trainer *trainer, ns_set_builder *builder, ns_error *err)
{
    int rows = ns_feature_extractor_batch(trainer->extractor);
    int64_t rounds = ns_ceil_div(trainer->task->example_count, (int64_t)rows * trainer->host->size);
    int32_t *examples = NS_NEW(int32_t, 2 * rows);
    ns_status status = NS_OK;
    for (int64_t round = 0; status == NS_OK && round < rounds; round++) {
        ns_log_progress("vision is frozen: caching features, %" PRId64 "%%", 100 * round / rounds);
        list_examples(trainer, round, rows, examples);
        list_examples(trainer, round + 1, rows, examples + rows);
        status = ns_vision_trainer_fetch(trainer, examples, examples + rows, rows, err);
        if (status == NS_OK) {
            cache_round(trainer, builder, round, examples, rows);
            status = ns_comm_poll_stop(trainer->host,
                                       trainer->task->settings.train.loop.max_seconds, err);
        }
    }
    free(examples);
    return status;
}

ns_status ns_vision_trainer_freeze(ns_vision_trainer *trainer, ns_error *err)
{
    if (trainer->first_entity)
        return NS_OK;
    int64_t examples = trainer->task->example_count;
    trainer->first_entity = NS_NEW(int64_t, examples + 1);
    for (int32_t i = 0; i < examples; i++)
        trainer->first_entity[i + 1] =
            trainer->first_entity[i] + scene_of(trainer->task, i).annotated.count;
    ns_image_set shape = ns_vectors(trainer->first_entity[examples],
                                    trainer->extractor->sizes.mask2former.width, NULL);
    ns_set_builder builder = ns_set_builder_open(trainer->host, &shape);
    ns_status status = cache_all(trainer, &builder, err);
    trainer->features = ns_set_builder_finish(&builder, trainer->host);
    if (!trainer->features.file)
        return status;
    trainer->mapped = NS_NEW(ns_mapping, 1);
    if (!ns_mapping_open(trainer->mapped, fileno(trainer->features.file),
                         ns_image_set_bytes(&shape)))
        ns_fatal("cannot map the entities' features in TMPDIR: %s", strerror(errno));
    return status;
}

void ns_vision_trainer_use_cache(const ns_vision_trainer *trainer, int64_t example, ns_view *view)
{
    const int64_t *first = trainer->first_entity + example;
    const void *all = trainer->mapped ? (void *)trainer->mapped->bytes : trainer->features.pixels;
    view->source.features = (const float *)all + first[0] * trainer->features.channels;
    if (trainer->mapped)
        ns_mapping_touch(trainer->mapped,
                         (first[1] - first[0]) * ns_bytes_per_image(&trainer->features));
}
