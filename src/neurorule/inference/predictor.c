#include "neurorule/inference/predictor.h"

#include "core/log.h"
#include "core/memory.h"
#include "core/text.h"
#include "data/scenes/store.h"
#include "neurorule/advice.h"
#include "neurorule/inference/inference.h"
#include "neurorule/model_file.h"
#include "neurorule/settings.h"
#include "train/folder.h"

struct ns_scene_predictor_state {
    ns_neurorule_settings settings;
    ns_scene_model model;
    ns_scene_vocabulary vocabulary; /* the run's */
    ns_new_predicates fresh;
    ns_inference *inference, *ablation;
};

static ns_rule_base download_rules(const ns_scene_model *model)
{
    const ns_rule_layer *layer = &model->hard;
    int64_t predicates = model->sizes.predicates;
    ns_rule_base rule_base = {(int)predicates, model->sizes.classes, layer->set.count,
                              .rules =
                                  ns_duplicate(layer->rules, layer->set.count, sizeof(ns_rule))};
    rule_base.weights = ns_model_get(model, layer->weights);
    rule_base.biases = ns_model_get(model, layer->biases);
    rule_base.perception_gains = ns_model_get(model, layer->gains);
    rule_base.rule_gains = rule_base.perception_gains + predicates;
    rule_base.offsets = rule_base.rule_gains + predicates;
    rule_base.support = ns_model_get(model, model->support);
    rule_base.precision = rule_base.support + layer->rows;
    for (int r = 0; r < rule_base.count; r++)
        rule_base.precision[r] =
            rule_base.support[r] > 0 ? rule_base.precision[r] / rule_base.support[r] : NAN;
    rule_base.costs = model->costs ? ns_model_get(model, model->costs) : NS_NEW(float, layer->rows);
    float *training = model->training ? ns_model_get(model, model->training) : NULL;
    bool measured =
        training && training[NS_VALIDATION_TRIPLETS] > 0 && !model->settings->rules.replace;
    for (int r = 0; r < rule_base.count; r++) {
        if (!measured || (model->defined && model->defined[layer->rules[r].head]))
            rule_base.costs[r] = NAN;
    }
    free(training);
    rule_base.defined = model->defined;
    rule_base.advice = ns_training_advice(model);
    if (model->transfer.rule_shares)
        rule_base.shares =
            ns_duplicate(model->transfer.rule_shares, predicates * predicates, sizeof(float));
    return rule_base;
}

static void free_rules(ns_rule_base *rule_base)
{
    free(rule_base->rules);
    free(rule_base->weights);
    free(rule_base->biases);
    free(rule_base->perception_gains);
    free(rule_base->support);
    free(rule_base->shares);
    free(rule_base->costs);
    free((void *)rule_base->advice);
}

static ns_status load_with_rules(ns_scene_predictor *predictor, const ns_model_file *file,
                                 ns_backend *backend, ns_error *err)
{
    struct ns_scene_predictor_state *state = predictor->state;
    const char *path = state->settings.rules.file;
    ns_rule_list rules;
    NS_TRY(ns_written_rules_read(&rules, path, &state->vocabulary, &state->fresh, err));
    int added = state->fresh.names.count - file->sizes.predicates;
    if (state->fresh.policy == NS_NEW_ADDED)
        predictor->vocabulary.predicates = ns_text_list_view(&state->fresh.names);
    else if (added > 0)
        ns_log("%s: the data cannot score %s, whose rules are left out", path,
               ns_plural(added, "new predicate").text);
    ns_status status =
        ns_model_load_with_rules(&state->model, &state->settings, backend, file,
                                 predictor->vocabulary.predicates.count, &rules, err);
    ns_rule_list_free(&rules);
    return status;
}

static ns_status load_model(ns_scene_predictor *predictor, const char *folder,
                            const ns_model_file *file, ns_backend *backend, ns_error *err)
{
    struct ns_scene_predictor_state *state = predictor->state;
    predictor->vocabulary = state->vocabulary;
    if (file->sizes.classes != state->vocabulary.classes.count ||
        file->sizes.predicates != state->vocabulary.predicates.count)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s/%s: the model has %d classes and %d predicates, but this has %d and %d",
                       folder, NS_RUN_VOCABULARY, file->sizes.classes, file->sizes.predicates,
                       state->vocabulary.classes.count, state->vocabulary.predicates.count);
    return state->settings.rules.replace
               ? load_with_rules(predictor, file, backend, err)
               : ns_model_load(&state->model, &state->settings, backend, file, err);
}

ns_status ns_scene_predictor_open(ns_scene_predictor *predictor, const char *folder,
                                  const ns_config *config, ns_new_predicate_policy policy,
                                  ns_backend *backend, ns_error *err)
{
    *predictor = (ns_scene_predictor){.state = NS_NEW(struct ns_scene_predictor_state, 1)};
    predictor->state->fresh.policy = policy;
    ns_neurorule_settings *settings = &predictor->state->settings;
    ns_scene_model *model = &predictor->state->model;
    char *names = ns_run_path(folder, NS_RUN_VOCABULARY), *path = ns_run_path(folder, NS_RUN_MODEL);
    ns_model_file file = {0};
    ns_status status = ns_neurorule_settings_read(settings, config, err);
    if (status == NS_OK)
        status = ns_scene_vocabulary_read(&predictor->state->vocabulary, names, err);
    if (status == NS_OK)
        status = ns_model_file_open(&file, path, settings, config, err);
    if (status == NS_OK)
        status = load_model(predictor, folder, &file, backend, err);
    ns_model_file_close(&file);
    free(names);
    free(path);
    NS_TRY(status);
    if (settings->mode == NS_SGCLS && !model->sizes.classifies)
        return ns_config_fail(config, "task", err,
                              "only a model that was trained for sgcls tells classes");
    if (model->extractor && model->extractor->sizes.regions == (settings->mode == NS_SGDET))
        return ns_config_fail(config, "task", err, "this model's vision was trained for %s",
                              model->extractor->sizes.regions ? "given regions" : "sgdet");
    predictor->rule_base = download_rules(model);
    predictor->state->inference = ns_inference_new(model);
    predictor->state->ablation = ns_inference_new(model);
    return NS_OK;
}

void ns_scene_predictor_close(ns_scene_predictor *predictor)
{
    if (predictor->state) {
        ns_inference_free(predictor->state->inference);
        ns_inference_free(predictor->state->ablation);
        ns_model_free(&predictor->state->model);
        ns_text_list_free(&predictor->state->fresh.names);
        ns_scene_vocabulary_free(&predictor->state->vocabulary);
    }
    free(predictor->state);
    free_rules(&predictor->rule_base);
    *predictor = (ns_scene_predictor){0};
}

ns_scene_model *ns_scene_predictor_model(const ns_scene_predictor *predictor)
{
    return &predictor->state->model;
}

static ns_status check_names(const ns_names *own, const ns_names *given, const char *kind,
                             ns_error *err)
{
    for (int i = 0; i < NS_MIN(own->count, given->count); i++) {
        if (strcmp(own->names[i], given->names[i]) != 0)
            return ns_fail(err, NS_BAD_INPUT,
                           "%s %d is \"%.80s\" in the data, but \"%.80s\" in the model", kind, i,
                           given->names[i], own->names[i]);
    }
    if (own->count != given->count)
        return ns_fail(err, NS_BAD_INPUT, "the data has %d %s names, but the model has %d",
                       given->count, kind, own->count);
    return NS_OK;
}

static bool has_entities(const ns_scenes *scenes, bool detected)
{
    int64_t count = 0;
    for (ns_split_id id = NS_TRAIN; id <= NS_TEST; id++) {
        const ns_scene_tally *tally = &scenes->store->tallies[id];
        count += tally->detections + (detected ? 0 : tally->entities);
    }
    return count > 0;
}

ns_status ns_scene_predictor_accepts(const ns_scene_predictor *predictor, const ns_scenes *scenes,
                                     ns_error *err)
{
    NS_TRY(check_names(&predictor->vocabulary.classes, &scenes->vocabulary.classes, "class", err));
    /* New scenes were read with the predicates that a rule file adds, and the run's own without. */
    const ns_names *given_names = &scenes->vocabulary.predicates,
                   *all = &predictor->vocabulary.predicates;
    NS_TRY(check_names(given_names->count == all->count ? all
                                                        : &predictor->state->vocabulary.predicates,
                       given_names, "predicate", err));
    ns_feature_sizes needed = predictor->state->model.sizes.given,
                     given = ns_feature_sizes_of(scenes);
    bool empty = !has_entities(scenes, scenes->has_detections &&
                                           predictor->state->settings.mode == NS_SGDET);
    if (!ns_scene_predictor_has_vision(predictor) && !empty && needed.features > 0 &&
        needed.features != given.features)
        return ns_fail(err, NS_BAD_INPUT,
                       "the model reads %d features of an entity, but the data has %d",
                       needed.features, given.features);
    if (needed.evidence > given.evidence)
        return ns_fail(
            err, NS_BAD_INPUT,
            "the model was trained on planted scenes, and reads evidence that only those have");
    return NS_OK;
}

bool ns_scene_predictor_has_vision(const ns_scene_predictor *predictor)
{
    return predictor->state->model.extractor != NULL;
}

ns_status ns_scene_predictor_extract(ns_scene_predictor *predictor, ns_scene *scene,
                                     const ns_scene *next, ns_error *err)
{
    return ns_feature_extractor_forward(predictor->state->model.extractor, scene, 1,
                                        (ns_image_request){next, .count = next != NULL}, true, err);
}

static ns_scene_prediction run(ns_inference *inference, const ns_scene *scene, bool detected)
{
    ns_view view;
    ns_view_scene(&view, scene, detected ? NS_VIEW_DETECTED : NS_VIEW_ANNOTATED, (ns_held_out){0});
    ns_inference_run(inference, &view, 1, ns_pass_for_task(inference->model, NS_HARD_RULES, true));
    return inference->predictions[0];
}

ns_scene_prediction ns_scene_predictor_run(ns_scene_predictor *predictor, const ns_scene *scene,
                                           bool detected)
{
    return run(predictor->state->inference, scene, detected);
}

ns_scene_prediction ns_scene_predictor_run_without(ns_scene_predictor *predictor,
                                                   const ns_scene *scene, bool detected, int rule)
{
    ns_scene_model *model = &predictor->state->model;
    float *weights = predictor->rule_base.weights, weight = weights[rule];
    weights[rule] = 0;
    ns_model_set(model, model->hard.weights, weights);
    ns_scene_prediction prediction = run(predictor->state->ablation, scene, detected);
    weights[rule] = weight;
    ns_model_set(model, model->hard.weights, weights);
    return prediction;
}

const ns_neurorule_settings *ns_scene_predictor_settings(const ns_scene_predictor *predictor)
{
    return predictor->state->model.settings;
}
