#include "neurorule/task.h"

#include "core/memory.h"
#include "core/random.h"
#include "data/scenes/identity.h"
#include "data/scenes/load.h"
#include "neurorule/rules/written_rules.h"
#include "vision/mask2former/weights.h"

#define HASH_CHUNK (1 << 20)

static void view_training_scene(const ns_neurorule_task *task, int64_t index, ns_view *view)
{
    ns_scene scene = ns_scene_at(&task->scenes, NS_TRAIN, index);
    ns_view_scene(view, &scene,
                  task->settings.mode == NS_SGDET && !task->has_vision ? NS_VIEW_MATCHED
                                                                       : NS_VIEW_ANNOTATED,
                  (ns_held_out){task->open.classes.held_out, task->open.predicates.held_out});
}

void ns_neurorule_task_view(const ns_neurorule_task *task, int64_t example, ns_view *view)
{
    view_training_scene(task, task->examples[example].scene, view);
}

static bool is_held_out(const ns_view *view, const ns_relation *relation)
{
    const ns_entity *entities = view->scene.annotated.list;
    return ns_is_held_out(view->held_out.predicates, relation->predicate) ||
           ns_is_held_out(view->held_out.classes, entities[relation->subject].category) ||
           ns_is_held_out(view->held_out.classes, entities[relation->object].category);
}

static ns_status find_examples(ns_neurorule_task *task, ns_error *err)
{
    int64_t scenes = task->scenes.counts[NS_TRAIN];
    task->examples = NS_NEW(ns_scene_example, scenes);
    task->triplets_of = NS_NEW(int64_t, task->sizes.predicates);
    for (int32_t index = 0; index < scenes; index++) {
        ns_view view;
        view_training_scene(task, index, &view);
        ns_pruning pruning = task->settings.rules.pruning;
        int partners = ns_is_pruned(pruning, view.count)
                           ? NS_MIN(2 * pruning.per_entity + 1, view.count)
                           : view.count;
        ns_scene_example example = {index, view.count, .pairs = view.count * partners};
        for (int i = 0; i < view.scene.relation_count; i++) {
            ns_relation relation;
            if (ns_view_relation(&view, i, &relation)) {
                example.triplets++;
                task->triplets_of[relation.predicate]++;
            } else if (!is_held_out(&view, &view.scene.relations[i])) {
                bool reflexive = view.scene.relations[i].subject == view.scene.relations[i].object;
                ++*(reflexive ? &task->self_relations : &task->undetected_relations);
            }
        }
        if ((task->has_vision && !task->settings.vision.frozen ? example.entities
                                                               : example.triplets) == 0)
            continue;
        task->examples[task->example_count++] = example;
        task->triplets += example.triplets;
        task->pairs += example.triplets > 0 ? example.pairs - view.count : 0;
    }
    if (task->triplets > 0)
        return NS_OK;
    return ns_config_fail(task->config, "data.format", err,
                          "no training scene has a relation between two %sentities%s",
                          task->settings.mode == NS_SGDET && !task->has_vision ? "detected " : "",
                          task->open.size > 0 ? " that is not held out" : "");
}

static void weigh_labels(ns_neurorule_task *task)
{
    const ns_neurorule_settings *settings = &task->settings;
    int predicates = task->sizes.predicates;
    double cap = settings->loss.class_weights ? settings->loss.max_class_weight : 1, max_count = 0;
    for (int p = 0; p < predicates; p++)
        max_count = fmax(max_count, (double)task->triplets_of[p]);
    task->predicate_weights = NS_NEW(float, predicates);
    for (int p = 0; p < predicates; p++)
        task->predicate_weights[p] =
            (float)fmin(cap, sqrt(max_count / fmax((double)task->triplets_of[p], 1)));
    task->labelling = (ns_labelling){predicates, settings->loss.negatives ? NS_ABSENT : NS_IGNORED,
                                     settings->loss.scene_triplets};
}

static ns_status read_mirror(ns_neurorule_task *task, ns_error *err)
{
    ns_names predicates = task->scenes.vocabulary.predicates;
    if (ns_feature_sizes_of(&task->scenes).evidence > 0)
        return ns_config_fail(task->config, "train.mirror", err, "planted scenes have no sides");
    task->mirror = NS_NEW(int32_t, predicates.count);
    for (int p = 0; p < predicates.count; p++)
        task->mirror[p] = p;
    int32_t *listed;
    int count;
    ns_status status =
        ns_listed_predicates(task->settings.train.mirror_swaps, predicates, &listed, &count, err);
    for (int i = 0; status == NS_OK && i < count; i += 2) {
        if (i + 1 == count || listed[i] == listed[i + 1] || task->mirror[listed[i]] != listed[i] ||
            task->mirror[listed[i + 1]] != listed[i + 1]) {
            status =
                ns_fail(err, NS_BAD_INPUT,
                        "expected predicates in twos, each once, such as \"left of, right of\"");
        } else {
            task->mirror[listed[i]] = listed[i + 1];
            task->mirror[listed[i + 1]] = listed[i];
        }
    }
    free(listed);
    return status == NS_OK ? NS_OK : ns_config_blame(task->config, "train.mirror_swaps", err);
}

static ns_status prepare(ns_neurorule_task *task, bool trains, ns_error *err)
{
    const ns_config *config = task->config;
    const ns_neurorule_settings *settings = &task->settings;
    const ns_scenes *scenes = &task->scenes;
    const ns_scene_vocabulary *vocabulary = &scenes->vocabulary;
    if (vocabulary->classes.count > NS_MAX_MODEL_CLASSES)
        return ns_config_fail(config, "data.format", err,
                              "the data has %d classes; a model takes %d",
                              vocabulary->classes.count, NS_MAX_MODEL_CLASSES);
    if (settings->mode == NS_SGDET && !scenes->has_detections && !task->has_vision)
        return ns_config_fail(config, "task", err,
                              "sgdet needs detections; see data.detections and vision.model");
    if (settings->mode == NS_SGCLS && scenes->feature_size == 0 && !task->has_vision)
        return ns_config_fail(config, "task", err,
                              "sgcls tells classes from features, and the entities have none");
    NS_TRY(ns_check_predicate_groups(&settings->eval, vocabulary->predicates, config, err));
    if (settings->train.mirror)
        NS_TRY(read_mirror(task, err));
    NS_TRY(ns_open_vocabulary_read(&task->open, settings->open, vocabulary, err));
    task->sizes = (ns_model_sizes){vocabulary->classes.count, vocabulary->predicates.count,
                                   ns_feature_sizes_of(scenes), task->open.size,
                                   .classifies = settings->mode == NS_SGCLS};
    NS_TRY(find_examples(task, err));
    weigh_labels(task);
    if (!trains) {
        /* Only for the fingerprint, by which a run without provenance knows its data. */
        if (*settings->rules.file && !settings->rules.replace)
            ns_written_rules_read(&task->rules.written, settings->rules.file, vocabulary, NULL,
                                  &(ns_error){""});
        return NS_OK;
    }
    if (*settings->train.init &&
        ns_earlier_run_read(&task->earlier, settings, config, vocabulary, err) != NS_OK)
        return ns_config_blame(config, "train.init", err);
    return ns_plan_templates(&task->rules, &task->sizes,
                             &(ns_template_sources){settings, config, vocabulary, &task->earlier,
                                                    task->triplets_of,
                                                    task->open.predicates.held_out},
                             err);
}

static uint64_t hash_file(uint64_t key, const char *path)
{
    FILE *file = *path ? fopen(path, "rb") : NULL;
    if (!file)
        return key;
    char *chunk = ns_resize(NULL, HASH_CHUNK, 1);
    for (size_t size; (size = fread(chunk, 1, HASH_CHUNK, file)) > 0;)
        key = ns_hash(key, chunk, size);
    free(chunk);
    fclose(file);
    return key;
}

static uint64_t hash_weights(const char *folder)
{
    static const char *const names[] = {"config.json", "model.safetensors"};
    uint64_t key = 0;
    for (int i = 0; *folder && i < NS_COUNT(names); i++) {
        char *path = ns_format("%s/%s", folder, names[i]);
        key = hash_file(key, path);
        free(path);
    }
    return key;
}

/* With vision, the scan of the images has them. */
static uint64_t hash_masks(const ns_scenes *scenes)
{
    uint64_t key = 0;
    for (ns_split_id id = NS_VALIDATION; id <= NS_TEST; id++) {
        for (int64_t i = 0; i < scenes->counts[id]; i++) {
            ns_scene scene = ns_scene_at(scenes, id, i);
            if (*scene.detected.panoptic)
                key = hash_file(hash_file(key, scene.detected.panoptic), scene.annotated.panoptic);
        }
    }
    return key;
}

/* Collective. A file that cannot be read is left for its reader to report. */
static void hash_files(ns_neurorule_task *task, ns_comm *host)
{
    uint64_t hashes[2] = {0};
    if (host->rank == 0) {
        hashes[0] = task->earlier.model ? hash_file(0, task->earlier.model)
                                        : hash_weights(task->settings.vision.weights);
        hashes[1] = task->settings.mode == NS_SGDET ? hash_masks(&task->scenes) : 0;
    }
    host->broadcast(host, hashes, sizeof hashes, 0);
    task->weights_hash = hashes[0];
    task->masks_hash = hashes[1];
}

static ns_status load(ns_neurorule_task *task, const ns_config *config, bool trains,
                      ns_data_depth depth, ns_comm *host, ns_error *err)
{
    *task = (ns_neurorule_task){.config = config};
    NS_TRY(ns_comm_agree(host, ns_neurorule_settings_read(&task->settings, config, err), err));
    task->has_vision = ns_has_vision(&task->settings.vision);
    NS_TRY(ns_scenes_load_to_depth(&task->scenes, config, depth, host, err));
    return ns_comm_agree(host, prepare(task, trains, err), err);
}

ns_status ns_neurorule_task_outline(ns_neurorule_task *task, const ns_config *config, ns_comm *host,
                                    ns_error *err)
{
    return load(task, config, true, NS_DATA_OUTLINE, host, err);
}

ns_status ns_neurorule_task_load(ns_neurorule_task *task, const ns_config *config, bool trains,
                                 ns_comm *host, ns_error *err)
{
    NS_TRY(load(task, config, trains, NS_WHOLE_DATA, host, err));
    hash_files(task, host);
    return NS_OK;
}

static ns_status find_extractor_sizes(ns_neurorule_task *task, ns_error *err)
{
    const ns_config *config = task->config;
    task->extractor_sizes =
        (ns_feature_extractor_sizes){.things = task->sizes.classes - task->scenes.stuff,
                                     .panoptic = task->scenes.has_masks,
                                     .regions = task->settings.mode != NS_SGDET};
    if (task->settings.vision.levels.white == 0)
        task->extractor_sizes.levels = task->scenes.levels;
    ns_mask2former_sizes *sizes = &task->extractor_sizes.mask2former;
    const ns_earlier_run *earlier = &task->earlier;
    if (earlier->model)
        *sizes = earlier->vision.mask2former;
    else
        NS_TRY(ns_mask2former_sizes_from(sizes, config, err));
    bool frozen = task->settings.vision.frozen;
    if (earlier->model && frozen && earlier->vision.levels.white > 0 &&
        task->settings.vision.levels.white == 0)
        task->extractor_sizes.levels = earlier->vision.levels;
    if (frozen && task->settings.mode == NS_SGDET && task->sizes.text == 0 &&
        earlier->new_classes > 0)
        return ns_config_fail(config, "vision.frozen", err,
                              "%s never learned to detect %d of these classes; leave vision.frozen "
                              "off, or take a task that gives the regions",
                              task->settings.train.init, earlier->new_classes);
    sizes->classes = task->sizes.classes;
    sizes->text = task->sizes.text;
    task->sizes.given = (ns_feature_sizes){.features = sizes->width};
    for (const ns_scene_example *e = task->examples; e < task->examples + task->example_count;
         e++) {
        if (e->entities > sizes->queries)
            return ns_config_fail(config, "data.max_entities", err,
                                  "image %.200s has %d entities, more than the model's %d queries",
                                  ns_scene_at(&task->scenes, NS_TRAIN, e->scene).id, e->entities,
                                  sizes->queries);
    }
    if (earlier->model)
        return NS_OK;
    ns_params params = {0};
    ns_mask2former *mask2former = ns_mask2former_declare(&params, *sizes);
    ns_status status = ns_mask2former_init(mask2former, task->settings.vision.weights,
                                           task->scenes.vocabulary.classes.names, err);
    free(mask2former);
    ns_params_free(&params);
    return status == NS_OK ? NS_OK : ns_config_blame(config, "vision.weights", err);
}

static ns_status check_weights(ns_neurorule_task *task, ns_error *err)
{
    if (task->has_vision)
        NS_TRY(find_extractor_sizes(task, err));
    if (!task->earlier.model)
        return NS_OK;
    ns_scene_model model;
    ns_model_declare(&model, &task->settings, task->sizes,
                     task->has_vision ? &task->extractor_sizes : NULL);
    ns_status status = ns_earlier_run_apply(&task->earlier, &model, task->config, err);
    ns_model_free(&model);
    return status;
}

ns_status ns_neurorule_task_ready(ns_neurorule_task *task, ns_comm *host, ns_error *err)
{
    return ns_comm_agree(host, check_weights(task, err), err);
}

void ns_neurorule_task_free(ns_neurorule_task *task)
{
    ns_scenes_free(&task->scenes);
    ns_open_vocabulary_free(&task->open);
    ns_earlier_run_free(&task->earlier);
    ns_template_plan_free(&task->rules);
    free(task->predicate_weights);
    free(task->examples);
    free(task->triplets_of);
    free(task->mirror);
    *task = (ns_neurorule_task){0};
}

static uint64_t hash_names(uint64_t key, const ns_open_names *names, int count, int size)
{
    key = ns_hash(key, names->vectors, (size_t)count * size * sizeof(float));
    return ns_hash(key, names->held_out, names->held_out ? count * sizeof(bool) : 0);
}

/* A checkpoint of format 1 has the hash of rules without their conditions. */
static uint64_t hash_rules(uint64_t key, const ns_rule_list *list)
{
    int32_t *words = NS_NEW(int32_t, (int64_t)(list->count + 1) * NS_RULE_WORDS);
    for (int64_t r = 0; r < list->count; r++)
        memcpy(words + r * NS_RULE_WORDS, &list->rules[r], NS_RULE_WORDS * sizeof *words);
    key = ns_hash(key, words, (size_t)list->count * NS_RULE_WORDS * sizeof *words);
    free(words);
    for (int r = 0; r < list->count; r++) {
        if (list->rules[r].conditions[0] != 0)
            key = ns_hash(ns_subkey(key, (uint64_t)r), list->rules[r].conditions,
                          sizeof list->rules[r].conditions);
    }
    return ns_hash(key, list->weights, list->count * sizeof(float));
}

uint64_t ns_neurorule_task_fingerprint(const ns_neurorule_task *task)
{
    uint64_t key = hash_rules(task->scenes.fingerprint, &task->rules.written);
    if (task->rules.definitions.count > 0)
        key = hash_rules(key, &task->rules.definitions);
    key = hash_names(key, &task->open.classes, task->sizes.classes, task->open.size);
    key = hash_names(key, &task->open.predicates, task->sizes.predicates, task->open.size);
    if (!task->has_vision || task->settings.first_edition)
        return key;
    const uint64_t *pixels = task->scenes.pixels;
    return ns_subkey(ns_subkey(key, pixels[NS_TRAIN]), pixels[NS_VALIDATION]);
}

ns_data_digest ns_neurorule_task_digest(const ns_neurorule_task *task)
{
    const ns_scenes *scenes = &task->scenes;
    ns_data_digest digest = {ns_neurorule_task_fingerprint(task), .weights = task->weights_hash,
                             .truth = ns_hash(scenes->fingerprint ^ task->masks_hash,
                                              scenes->pixels, sizeof scenes->pixels)};
    for (ns_split_id id = NS_TRAIN; id <= NS_TEST; id++) {
        digest.counts[id] = scenes->counts[id];
        digest.contents[id] =
            ns_duplicate(scenes->contents[id], scenes->counts[id], sizeof(uint64_t));
        for (int64_t i = 0; i < scenes->counts[id] + scenes->unseen[id]; i++) {
            ns_scene scene = ns_scene_at(scenes, id, i);
            digest.splits[id] +=
                ns_mix64(ns_identify_scene(&scene, &scenes->vocabulary).annotations + 1);
        }
    }
    return digest;
}
