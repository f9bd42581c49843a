#include "neurorule/inference/predictor.h"

#include "core/memory.h"
#include "data/scenes/store.h"
#include "neurorule/inference/inference.h"
#include "neurorule/settings.h"
#include "train/folder.h"

struct ns_scene_predictor_state {
    ns_neurorule_settings settings;
    ns_scene_model model;
    ns_inference *inference;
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
    rule_base.precision = rule_base.support + model->templates;
    for (int r = 0; r < rule_base.count; r++)
        rule_base.precision[r] =
            rule_base.support[r] > 0 ? rule_base.precision[r] / rule_base.support[r] : NAN;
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
}

ns_status ns_scene_predictor_open(ns_scene_predictor *predictor, const char *folder,
                                  const ns_config *config, ns_backend *backend, ns_error *err)
{
    *predictor = (ns_scene_predictor){.state = NS_NEW(struct ns_scene_predictor_state, 1)};
    ns_neurorule_settings *settings = &predictor->state->settings;
    ns_scene_model *model = &predictor->state->model;
    char *names = ns_run_path(folder, NS_RUN_VOCABULARY), *path = ns_run_path(folder, NS_RUN_MODEL);
    ns_status status = ns_neurorule_settings_read(settings, config, err);
    if (status == NS_OK)
        status = ns_scene_vocabulary_read(&predictor->vocabulary, names, err);
    if (status == NS_OK)
        status = ns_model_load(model, settings, config, backend, path, err);
    free(names);
    free(path);
    NS_TRY(status);
    if (model->sizes.classes != predictor->vocabulary.classes.count ||
        model->sizes.predicates != predictor->vocabulary.predicates.count)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s/%s: the model has %d classes and %d predicates, but this has %d and %d",
                       folder, NS_RUN_VOCABULARY, model->sizes.classes, model->sizes.predicates,
                       predictor->vocabulary.classes.count, predictor->vocabulary.predicates.count);
    if (settings->mode == NS_SGCLS && !model->sizes.classifies)
        return ns_config_fail(config, "task", err,
                              "only a model that was trained for sgcls tells classes");
    if (model->extractor && model->extractor->sizes.regions == (settings->mode == NS_SGDET))
        return ns_config_fail(config, "task", err, "this model's vision was trained for %s",
                              model->extractor->sizes.regions ? "given regions" : "sgdet");
    predictor->rule_base = download_rules(model);
    predictor->state->inference = ns_inference_new(model);
    return NS_OK;
}

void ns_scene_predictor_close(ns_scene_predictor *predictor)
{
    if (predictor->state) {
        ns_inference_free(predictor->state->inference);
        ns_model_free(&predictor->state->model);
    }
    free(predictor->state);
    free_rules(&predictor->rule_base);
    ns_scene_vocabulary_free(&predictor->vocabulary);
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
    NS_TRY(check_names(&predictor->vocabulary.predicates, &scenes->vocabulary.predicates,
                       "predicate", err));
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

ns_scene_prediction ns_scene_predictor_run(ns_scene_predictor *predictor, const ns_scene *scene,
                                           bool detected)
{
    struct ns_scene_predictor_state *state = predictor->state;
    ns_view view;
    ns_view_scene(&view, scene, detected ? NS_VIEW_DETECTED : NS_VIEW_ANNOTATED, (ns_held_out){0});
    ns_inference_run(state->inference, &view, 1,
                     ns_pass_for_task(&state->model, NS_HARD_RULES, true));
    return state->inference->predictions[0];
}

const ns_neurorule_settings *ns_scene_predictor_settings(const ns_scene_predictor *predictor)
{
    return predictor->state->model.settings;
}
