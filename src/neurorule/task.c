#include "neurorule/task.h"

#include "core/memory.h"
#include "data/scenes/load.h"
#include "neurorule/eval/recall.h"

static void view_training_scene(const ns_neurorule_task *task, int64_t index, ns_view *view)
{
    ns_scene scene = ns_scene_at(&task->scenes, NS_TRAIN, index);
    ns_view_scene(view, &scene,
                  task->mode == NS_SGDET && !task->has_vision ? NS_VIEW_MATCHED : NS_VIEW_ANNOTATED,
                  (ns_held_out){task->open.classes.held_out, task->open.predicates.held_out});
}

void ns_neurorule_task_view(const ns_neurorule_task *task, int64_t example, ns_view *view)
{
    view_training_scene(task, task->examples[example].scene, view);
}

static bool is_hidden(const ns_view *view, const ns_relation *relation)
{
    const ns_entity *entities = view->scene.annotated.list;
    return ns_is_held_out(view->hidden.predicates, relation->predicate) ||
           ns_is_held_out(view->hidden.classes, entities[relation->subject].category) ||
           ns_is_held_out(view->hidden.classes, entities[relation->object].category);
}

static ns_status find_examples(ns_neurorule_task *task, ns_error *err)
{
    int64_t scenes = task->scenes.counts[NS_TRAIN];
    task->examples = NS_NEW(ns_scene_example, scenes);
    task->triplets_of = NS_NEW(int64_t, task->sizes.predicates);
    for (int32_t index = 0; index < scenes; index++) {
        ns_view view;
        view_training_scene(task, index, &view);
        ns_scene_example example = {index, view.count, 0};
        for (int i = 0; i < view.scene.relation_count; i++) {
            ns_relation relation;
            if (ns_view_relation(&view, i, &relation)) {
                example.triplets++;
                task->triplets_of[relation.predicate]++;
            } else if (!is_hidden(&view, &view.scene.relations[i])) {
                bool reflexive = view.scene.relations[i].subject == view.scene.relations[i].object;
                ++*(reflexive ? &task->self_relations : &task->undetected_relations);
            }
        }
        if ((task->has_vision ? example.entities : example.triplets) == 0)
            continue;
        task->examples[task->example_count++] = example;
        task->triplets += example.triplets;
        task->pairs += example.triplets > 0 ? (int64_t)view.count * (view.count - 1) : 0;
    }
    if (task->triplets > 0)
        return NS_OK;
    return ns_config_fail(task->config, "data.format", err,
                          "no training scene has a relation between two %sentities%s",
                          task->mode == NS_SGDET && !task->has_vision ? "detected " : "",
                          task->open.size > 0 ? " that is not held out" : "");
}

int ns_neurorule_task_learned(const ns_neurorule_task *task, int head, ns_rule_shape shape)
{
    int shapes = (int)ns_config_int(task->config, "rules.max_atoms");
    return (int)shape < shapes ? (task->learned_of[head] + shapes - 1 - (int)shape) / shapes : 0;
}

/* By highest quotients, which makes a head's templates proportional to √(its triplets). */
static void deal_by_frequency(ns_neurorule_task *task, int spare)
{
    for (; spare > 0; spare--) {
        int neediest = 0;
        double most = 0;
        for (int p = 0; p < task->sizes.predicates; p++) {
            double need = sqrt((double)task->triplets_of[p]) / (task->learned_of[p] + 1);
            if (need > most) {
                most = need;
                neediest = p;
            }
        }
        task->learned_of[neediest]++;
    }
}

static ns_status count_templates(ns_neurorule_task *task, ns_error *err)
{
    const ns_config *config = task->config;
    int heads = 0;
    for (int p = 0; p < task->sizes.predicates; p++)
        heads += !ns_is_held_out(task->open.predicates.held_out, p);
    int room =
        NS_MIN((int)ns_config_int(config, "rules.count"), NS_MAX_RULES - task->written.count);
    if (room < heads && task->written.count == 0)
        return ns_config_fail(config, "rules.count", err,
                              "%d is fewer than one rule for each of the %d predicates", room,
                              heads);
    bool uneven = ns_config_bool(config, "rules.by_frequency") && room >= heads;
    task->learned_of = NS_NEW(int, task->sizes.predicates);
    for (int p = 0; p < task->sizes.predicates; p++) {
        if (!ns_is_held_out(task->open.predicates.held_out, p))
            task->learned_of[p] = uneven ? 1 : room / heads;
    }
    deal_by_frequency(task, uneven ? room - heads : 0);
    for (int p = 0; p < task->sizes.predicates; p++) {
        for (ns_rule_shape shape = 0; shape < NS_RULE_SHAPES; shape++)
            task->sizes.templates[shape] += ns_neurorule_task_learned(task, p, shape);
    }
    for (int i = 0; i < task->written.count; i++)
        task->sizes.templates[task->written.rules[i].shape]++;
    return NS_OK;
}

static ns_status read_mirror(ns_neurorule_task *task, ns_error *err)
{
    const char *key = "train.mirror_swaps";
    ns_names predicates = task->scenes.vocabulary.predicates;
    if (ns_given_by(&task->scenes).evidence > 0)
        return ns_config_fail(task->config, "train.mirror", err, "planted scenes have no sides");
    task->mirror = NS_NEW(int32_t, predicates.count);
    for (int p = 0; p < predicates.count; p++)
        task->mirror[p] = p;
    int32_t *listed;
    int count;
    ns_status status = ns_listed_predicates(task->config, key, predicates, &listed, &count, err);
    for (int i = 0; status == NS_OK && i < count; i += 2) {
        if (i + 1 == count || listed[i] == listed[i + 1] || task->mirror[listed[i]] != listed[i] ||
            task->mirror[listed[i + 1]] != listed[i + 1]) {
            status = ns_config_fail(
                task->config, key, err,
                "expected predicates in twos, each once, such as \"left of, right of\"");
        } else {
            task->mirror[listed[i]] = listed[i + 1];
            task->mirror[listed[i + 1]] = listed[i];
        }
    }
    free(listed);
    return status;
}

static ns_status prepare(ns_neurorule_task *task, ns_error *err)
{
    const ns_config *config = task->config;
    const ns_scenes *scenes = &task->scenes;
    const ns_scene_vocabulary *vocabulary = &scenes->vocabulary;
    if (vocabulary->classes.count > NS_MAX_MODEL_CLASSES)
        return ns_config_fail(config, "data.format", err,
                              "the data has %d classes; a model takes %d",
                              vocabulary->classes.count, NS_MAX_MODEL_CLASSES);
    if (task->mode == NS_SGDET && !scenes->has_detections && !task->has_vision)
        return ns_config_fail(config, "task", err,
                              "sgdet needs detections; see data.detections and vision.model");
    if (task->mode == NS_SGCLS && scenes->feature_size == 0 && !task->has_vision)
        return ns_config_fail(config, "task", err,
                              "sgcls tells classes from features, and the entities have none");
    NS_TRY(ns_recall_check_groups(config, vocabulary->predicates, err));
    if (ns_config_bool(config, "train.mirror"))
        NS_TRY(read_mirror(task, err));
    NS_TRY(ns_open_vocabulary_read(&task->open, config, vocabulary, err));
    const char *path = ns_config_text(config, "rules.file");
    if (*path)
        NS_TRY(ns_written_rules_read(&task->written, path, vocabulary, err));
    task->sizes = (ns_model_sizes){vocabulary->classes.count, vocabulary->predicates.count,
                                   ns_given_by(scenes), task->open.size,
                                   .classifies = task->mode == NS_SGCLS};
    NS_TRY(find_examples(task, err));
    return count_templates(task, err);
}

ns_status ns_neurorule_task_load(ns_neurorule_task *task, const ns_config *config, ns_comm *host,
                                 ns_error *err)
{
    *task = (ns_neurorule_task){config, .mode = ns_sgg_mode_of(config),
                                .has_vision = ns_has_vision(config)};
    NS_TRY(ns_comm_agree(host, ns_check_neurorule_keys(config, err), err));
    NS_TRY(ns_scenes_load(&task->scenes, config, host, err));
    NS_TRY(ns_comm_agree(host, prepare(task, err), err));
    ns_neurorule_task_hash_files(task, host);
    return NS_OK;
}

static ns_status size_extractor(ns_neurorule_task *task, ns_error *err)
{
    const ns_config *config = task->config;
    task->extractor =
        (ns_feature_extractor_sizes){.things = task->sizes.classes - task->scenes.stuff,
                                     .panoptic = task->scenes.has_masks,
                                     .regions = task->mode != NS_SGDET};
    if (ns_config_table(config, "data.levels")->columns == 0)
        task->extractor.levels = task->scenes.levels;
    ns_mask2former_sizes *sizes = &task->extractor.mask2former;
    NS_TRY(ns_mask2former_sizes_from(sizes, config, err));
    sizes->classes = task->sizes.classes;
    sizes->text = task->sizes.text;
    task->sizes.given = (ns_given_sizes){.features = sizes->width};
    for (const ns_scene_example *e = task->examples; e < task->examples + task->example_count;
         e++) {
        if (e->entities > sizes->queries)
            return ns_config_fail(config, "data.max_entities", err,
                                  "image %.200s has %d entities, more than the model's %d queries",
                                  ns_scene_at(&task->scenes, NS_TRAIN, e->scene).id, e->entities,
                                  sizes->queries);
    }
    ns_params params = {0};
    ns_mask2former *mask2former = ns_mask2former_declare(&params, *sizes);
    ns_status status = ns_mask2former_init(mask2former, ns_config_text(config, "vision.weights"),
                                           task->scenes.vocabulary.classes.names, err);
    free(mask2former);
    ns_params_free(&params);
    return status == NS_OK ? NS_OK : ns_config_blame(config, "vision.weights", err);
}

ns_status ns_neurorule_task_ready(ns_neurorule_task *task, ns_comm *host, ns_error *err)
{
    if (!task->has_vision)
        return NS_OK;
    return ns_comm_agree(host, size_extractor(task, err), err);
}

void ns_neurorule_task_free(ns_neurorule_task *task)
{
    ns_scenes_free(&task->scenes);
    ns_open_vocabulary_free(&task->open);
    ns_written_rules_free(&task->written);
    free(task->examples);
    free(task->triplets_of);
    free(task->learned_of);
    free(task->mirror);
    *task = (ns_neurorule_task){0};
}
