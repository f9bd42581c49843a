#include "neurorule/run_sizes.h"

#include "data/scenes/store.h"
#include "neurorule/model.h"
#include "vision/activations.h"

/* That scoring takes at once (eval/scene_loader.c). */
#define SCORED_PAIRS 1024

/* For one pair of entities: perception's layers, and each round's atoms and bodies of all rules. */
static double pair_values(const ns_neurorule_task *task)
{
    const ns_neurorule_settings *settings = &task->settings;
    double values = 6.0 * settings->model.embedding + 12.0 * task->sizes.predicates;
    for (int layer = 0; layer < settings->model.layers; layer++)
        values += 3.0 * settings->model.hidden[layer];
    return values + settings->rules.depth *
                        (16.0 * task->sizes.predicates +
                         (3.0 * settings->rules.max_atoms + 1) * ns_template_count(&task->sizes));
}

/* A rank's scenes have about the mean number of pairs, but one of them may be the largest. */
static void count_pairs(const ns_neurorule_task *task, double *mean, double *most)
{
    *mean = *most = 0;
    for (int64_t i = 0; i < task->example_count; i++) {
        *mean += task->examples[i].pairs / (double)task->example_count;
        *most = fmax(*most, task->examples[i].pairs);
    }
}

static double parameter_count(const ns_neurorule_task *task)
{
    ns_scene_model model;
    ns_model_declare(&model, &task->settings, task->sizes,
                     task->has_vision ? &task->extractor_sizes : NULL);
    double count = (double)model.params.size;
    ns_model_free(&model);
    return count;
}

static void add_vision(ns_run_sizes *s, const ns_neurorule_task *task)
{
    const ns_vision_settings *vision = &task->settings.vision;
    const ns_mask2former_sizes *sizes = &task->extractor_sizes.mask2former;
    const struct ns_scene_store *store = task->scenes.store;
    s->model.example_values +=
        ns_mask2former_activations(sizes, vision->size, vision->points, vision->recompute);
    int scored = ns_feature_extractor_batch(&(ns_feature_extractor){.settings = vision});
    s->device_bytes +=
        scored * ns_mask2former_activations(sizes, vision->size, 0, true) / 2 * sizeof(float);
    /* Once it is frozen: the features of all training entities, and of validation's detections. */
    double entities = (1 + task->scenes.left_out) * (double)store->tallies[NS_TRAIN].entities;
    ns_count_set(s, ns_vectors((int64_t)entities, sizes->width, NULL));
    s->sharded_bytes = 2.0 * (double)task->scenes.counts[NS_VALIDATION] * sizes->queries *
                       sizes->width * sizeof(float);
}

ns_run_sizes ns_neurorule_run_sizes(const ns_neurorule_task *task)
{
    const ns_neurorule_settings *settings = &task->settings;
    const ns_scenes *scenes = &task->scenes;
    double whole = 1 + scenes->left_out;
    double mean, most, pair = pair_values(task);
    count_pairs(task, &mean, &most);
    ns_run_sizes s = {
        .examples = llround(whole * (double)task->example_count),
        .validates = scenes->counts[NS_VALIDATION] > 0,
        .pictures = whole * (double)(scenes->counts[NS_TRAIN] + scenes->counts[NS_VALIDATION] +
                                     scenes->counts[NS_TEST]),
        .model = {settings->train.loop.batch, parameter_count(task), 1.5 * mean * pair},
        .device_bytes = (most + SCORED_PAIRS) * pair * sizeof(float)};
    *(scenes->store->cache ? &s.cached_bytes : &s.copied_bytes) =
        whole * (double)scenes->store->file.size;
    /* The residuals that rules are induced from (rules/residuals.c). */
    s.sample_bytes = fmin(400e6, 16 * whole * (double)task->pairs * (task->sizes.predicates + 8));
    if (task->has_vision)
        add_vision(&s, task);
    return s;
}
