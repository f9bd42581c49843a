#include "neurorule/task.h"

#include "core/memory.h"
#include "neurorule/eval/recall.h"

static void view_training_scene(const ns_study *study, int64_t index, ns_view *view)
{
    ns_scene scene = ns_scene_at(&study->scenes, NS_TRAIN, index);
    ns_view_scene(view, &scene,
                  study->task == NS_SGDET && !study->sees ? NS_VIEW_MATCHED : NS_VIEW_ANNOTATED,
                  (ns_held_out){study->open.classes.held_out, study->open.predicates.held_out});
}

void ns_study_view(const ns_study *study, int64_t example, ns_view *view)
{
    view_training_scene(study, study->examples[example].scene, view);
}

static bool is_hidden(const ns_view *view, const ns_relation *relation)
{
    const ns_entity *entities = view->scene.annotated.list;
    return ns_is_held_out(view->hidden.predicates, relation->predicate) ||
           ns_is_held_out(view->hidden.classes, entities[relation->subject].category) ||
           ns_is_held_out(view->hidden.classes, entities[relation->object].category);
}

static ns_status find_examples(ns_study *study, ns_error *err)
{
    int64_t scenes = study->scenes.counts[NS_TRAIN];
    study->examples = NS_NEW(ns_scene_example, scenes);
    study->triplets_of = NS_NEW(int64_t, study->sizes.predicates);
    for (int32_t index = 0; index < scenes; index++) {
        ns_view view;
        view_training_scene(study, index, &view);
        ns_scene_example example = {index, view.count, 0};
        for (int i = 0; i < view.scene.relation_count; i++) {
            ns_relation relation;
            if (ns_view_relation(&view, i, &relation)) {
                example.triplets++;
                study->triplets_of[relation.predicate]++;
            } else if (!is_hidden(&view, &view.scene.relations[i])) {
                bool reflexive = view.scene.relations[i].subject == view.scene.relations[i].object;
                ++*(reflexive ? &study->self_relations : &study->undetected_relations);
            }
        }
        if ((study->sees ? example.entities : example.triplets) == 0)
            continue;
        study->examples[study->example_count++] = example;
        study->triplets += example.triplets;
        study->pairs += example.triplets > 0 ? (int64_t)view.count * (view.count - 1) : 0;
    }
    if (study->triplets > 0)
        return NS_OK;
    return ns_config_fail(study->config, "data.format", err,
                          "no training scene has a relation between two %sentities%s",
                          study->task == NS_SGDET && !study->sees ? "detected " : "",
                          study->open.size > 0 ? " that is not held out" : "");
}

int ns_study_learned(const ns_study *study, int head, ns_rule_shape shape)
{
    int shapes = (int)ns_config_int(study->config, "rules.max_atoms");
    return (int)shape < shapes ? (study->learned_of[head] + shapes - 1 - (int)shape) / shapes : 0;
}

/* By highest quotients, which makes a head's templates proportional to √(its triplets). */
static void deal_by_frequency(ns_study *study, int spare)
{
    for (; spare > 0; spare--) {
        int neediest = 0;
        double most = 0;
        for (int p = 0; p < study->sizes.predicates; p++) {
            double need = sqrt((double)study->triplets_of[p]) / (study->learned_of[p] + 1);
            if (need > most) {
                most = need;
                neediest = p;
            }
        }
        study->learned_of[neediest]++;
    }
}

static ns_status count_templates(ns_study *study, ns_error *err)
{
    const ns_config *config = study->config;
    int heads = 0;
    for (int p = 0; p < study->sizes.predicates; p++)
        heads += !ns_is_held_out(study->open.predicates.held_out, p);
    int room =
        NS_MIN((int)ns_config_int(config, "rules.count"), NS_MOST_RULES - study->written.count);
    if (room < heads && study->written.count == 0)
        return ns_config_fail(config, "rules.count", err,
                              "%d is fewer than one rule for each of the %d predicates", room,
                              heads);
    bool uneven = ns_config_bool(config, "rules.by_frequency") && room >= heads;
    study->learned_of = NS_NEW(int, study->sizes.predicates);
    for (int p = 0; p < study->sizes.predicates; p++) {
        if (!ns_is_held_out(study->open.predicates.held_out, p))
            study->learned_of[p] = uneven ? 1 : room / heads;
    }
    deal_by_frequency(study, uneven ? room - heads : 0);
    for (int p = 0; p < study->sizes.predicates; p++) {
        for (ns_rule_shape shape = 0; shape < NS_RULE_SHAPES; shape++)
            study->sizes.templates[shape] += ns_study_learned(study, p, shape);
    }
    for (int i = 0; i < study->written.count; i++)
        study->sizes.templates[study->written.rules[i].shape]++;
    return NS_OK;
}

static ns_status read_mirror(ns_study *study, ns_error *err)
{
    const char *key = "train.mirror_swaps";
    ns_names predicates = study->scenes.vocabulary.predicates;
    if (ns_given_by(&study->scenes).evidence > 0)
        return ns_config_fail(study->config, "train.mirror", err, "planted scenes have no sides");
    study->mirror = NS_NEW(int32_t, predicates.count);
    for (int p = 0; p < predicates.count; p++)
        study->mirror[p] = p;
    int32_t *listed;
    int count;
    ns_status status = ns_listed_predicates(study->config, key, predicates, &listed, &count, err);
    for (int i = 0; status == NS_OK && i < count; i += 2) {
        if (i + 1 == count || listed[i] == listed[i + 1] || study->mirror[listed[i]] != listed[i] ||
            study->mirror[listed[i + 1]] != listed[i + 1]) {
            status = ns_config_fail(
                study->config, key, err,
                "expected predicates in twos, each once, such as \"left of, right of\"");
        } else {
            study->mirror[listed[i]] = listed[i + 1];
            study->mirror[listed[i + 1]] = listed[i];
        }
    }
    free(listed);
    return status;
}

static ns_status prepare(ns_study *study, ns_error *err)
{
    const ns_config *config = study->config;
    const ns_scenes *scenes = &study->scenes;
    const ns_scene_vocabulary *vocabulary = &scenes->vocabulary;
    if (vocabulary->classes.count > NS_MOST_MODEL_CLASSES)
        return ns_config_fail(config, "data.format", err,
                              "the data has %d classes; a model takes %d",
                              vocabulary->classes.count, NS_MOST_MODEL_CLASSES);
    if (study->task == NS_SGDET && !scenes->has_detections && !study->sees)
        return ns_config_fail(config, "task", err,
                              "sgdet needs detections; see data.detections and vision.model");
    if (study->task == NS_SGCLS && scenes->feature_size == 0 && !study->sees)
        return ns_config_fail(config, "task", err,
                              "sgcls tells classes from features, and the entities have none");
    NS_TRY(ns_recall_check_groups(config, vocabulary->predicates, err));
    if (ns_config_bool(config, "train.mirror"))
        NS_TRY(read_mirror(study, err));
    NS_TRY(ns_open_vocabulary_read(&study->open, config, vocabulary, err));
    const char *path = ns_config_text(config, "rules.file");
    if (*path)
        NS_TRY(ns_written_rules_read(&study->written, path, vocabulary, err));
    study->sizes = (ns_model_sizes){vocabulary->classes.count, vocabulary->predicates.count,
                                    ns_given_by(scenes), study->open.size,
                                    .classifies = study->task == NS_SGCLS};
    NS_TRY(find_examples(study, err));
    return count_templates(study, err);
}

ns_status ns_study_load(ns_study *study, const ns_config *config, ns_comm *host, ns_error *err)
{
    *study = (ns_study){config, .task = ns_scene_task_of(config), .sees = ns_has_vision(config)};
    NS_TRY(ns_comm_agree(host, ns_check_neurorule_keys(config, err), err));
    NS_TRY(ns_scenes_load(&study->scenes, config, host, err));
    NS_TRY(ns_comm_agree(host, prepare(study, err), err));
    ns_study_hash_files(study, host);
    return NS_OK;
}

static ns_status size_eye(ns_study *study, ns_error *err)
{
    const ns_config *config = study->config;
    study->eye = (ns_eye_sizes){.things = study->sizes.classes - study->scenes.stuff,
                                .panoptic = study->scenes.has_masks,
                                .regions = study->task != NS_SGDET};
    if (ns_config_table(config, "data.levels")->columns == 0)
        study->eye.levels = study->scenes.levels;
    ns_segmenter_sizes *sizes = &study->eye.segmenter;
    NS_TRY(ns_segmenter_sizes_from(sizes, config, err));
    sizes->classes = study->sizes.classes;
    sizes->text = study->sizes.text;
    study->sizes.given = (ns_given_sizes){.features = sizes->width};
    for (const ns_scene_example *e = study->examples; e < study->examples + study->example_count;
         e++) {
        if (e->entities > sizes->queries)
            return ns_config_fail(config, "data.max_entities", err,
                                  "image %.200s has %d entities, more than the model's %d queries",
                                  ns_scene_at(&study->scenes, NS_TRAIN, e->scene).id, e->entities,
                                  sizes->queries);
    }
    ns_params params = {0};
    ns_segmenter *segmenter = ns_segmenter_declare(&params, *sizes);
    ns_status status = ns_segmenter_start(segmenter, ns_config_text(config, "vision.weights"),
                                          study->scenes.vocabulary.classes.names, err);
    free(segmenter);
    ns_params_free(&params);
    return status == NS_OK ? NS_OK : ns_config_blame(config, "vision.weights", err);
}

ns_status ns_study_ready(ns_study *study, ns_comm *host, ns_error *err)
{
    if (!study->sees)
        return NS_OK;
    return ns_comm_agree(host, size_eye(study, err), err);
}

void ns_study_free(ns_study *study)
{
    ns_scenes_free(&study->scenes);
    ns_open_vocabulary_free(&study->open);
    ns_written_rules_free(&study->written);
    free(study->examples);
    free(study->triplets_of);
    free(study->learned_of);
    free(study->mirror);
    *study = (ns_study){0};
}
