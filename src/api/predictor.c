#include "api/predictor.h"

#include "api/context.h"
#include "core/memory.h"
#include "cpu/cpu.h"
#include "data/images/settings.h"
#include "data/levels.h"
#include "neurorule/detector/settings.h"
#include "neurorule/model.h"
#include "neurorule/output/rules.h"

static ns_status open_concepts(nesy_predictor *p, ns_error *err)
{
    const ns_workspace *w = &p->workspace;
    NS_TRY(ns_concept_predictor_open(&p->concepts, p->folder, w->config, w->context.backend, err));
    NS_TRY(ns_check_levels(w->config, err));
    ns_dataset_settings data = ns_dataset_settings_from(w->config);
    p->input = (ns_input_settings){p->concepts.shape, data.levels, data.skip_bad_images,
                                   w->context.backend->threads};
    return NS_OK;
}

static ns_status open_model(nesy_predictor *p, const nesy_config *run, ns_config_purpose purpose,
                            ns_error *err)
{
    ns_workspace *w = &p->workspace;
    NS_TRY(ns_workspace_open(w, run, p->session.world, purpose, NULL, err));
    NS_TRY(ns_context_open(&w->context, w->config, w->world, err));
    return run->family == NS_GROUNDING
               ? open_concepts(p, err)
               : ns_scene_predictor_open(&p->scenes, p->folder, w->config, NS_NEW_ADDED,
                                         w->context.backend, err);
}

static ns_status release(void *predictor, ns_error *err NS_UNUSED)
{
    nesy_predictor *p = predictor;
    ns_concept_predictor_close(&p->concepts);
    ns_detector_close(p->detector);
    ns_scene_predictor_close(&p->scenes);
    ns_workspace_free(&p->workspace);
    free(p->folder);
    return NS_OK;
}

ns_status ns_predictor_open(nesy_predictor **predictor, const nesy_config *run,
                            ns_config_purpose purpose, ns_error *err)
{
    *predictor = NULL;
    NS_TRY(ns_require_run(run, err));
    nesy_predictor *p = NS_NEW(nesy_predictor, 1);
    ns_session_alone(&p->session, run->session);
    p->folder = ns_format("%s", run->run);
    ns_status status = open_model(p, run, purpose, err);
    if (status == NS_OK) {
        *predictor = p;
    } else {
        release(p, err);
        free(p);
    }
    return status;
}

typedef struct {
    nesy_predictor **predictor;
    const nesy_config *run;
} opening;

static ns_status open_to_predict(void *arguments, ns_error *err)
{
    const opening *o = arguments;
    return ns_predictor_open(o->predictor, o->run, NS_TO_PREDICT, err);
}

nesy_status nesy_predictor_open(nesy_predictor **predictor, const nesy_config *run)
{
    if (predictor)
        *predictor = NULL;
    if (!predictor || !run)
        return ns_refuse_argument(__func__, "the predictor or the config is NULL");
    nesy_session alone;
    ns_session_alone(&alone, run->session);
    return ns_call(&alone, open_to_predict, &(opening){predictor, run});
}

void nesy_predictor_close(nesy_predictor *predictor)
{
    if (predictor)
        ns_call_to_clean_up(&predictor->session, release, predictor);
    free(predictor);
}

ns_status ns_predictor_expect(const nesy_predictor *predictor, ns_family_id family,
                              const char *function, ns_error *err)
{
    return ns_expect_family(predictor->folder, predictor->workspace.family_id, family, function,
                            err);
}

const char *ns_needs_beyond_boxes(const nesy_predictor *predictor)
{
    ns_feature_sizes given = ns_scene_predictor_model(&predictor->scenes)->sizes.given;
    return ns_scene_predictor_has_vision(&predictor->scenes) ? "the features of its own vision"
           : given.evidence > 0                              ? "the evidence of planted scenes"
           : given.features > 0                              ? "features of each entity"
                                                             : NULL;
}

typedef struct {
    nesy_predictor *predictor;
    ns_predictor_body *body;
    const void *arguments;
    char **result;
} writing;

static ns_status write_result(void *arguments, ns_error *err)
{
    const writing *w = arguments;
    ns_cpu_set_modes(w->predictor->workspace.context.backend->threads);
    ns_text_builder text;
    ns_status status = w->body(w->predictor, w->arguments, ns_text_begin(&text), err);
    ns_share_result(w->predictor->session.world, &text, status == NS_OK ? w->result : NULL);
    return status;
}

nesy_status ns_predictor_call(const char *function, nesy_predictor *predictor,
                              ns_predictor_body *body, const void *arguments, char **result)
{
    if (result)
        *result = NULL;
    if (!predictor || !result)
        return ns_refuse_argument(function, "the predictor or the result is NULL");
    return ns_call(&predictor->session, write_result,
                   &(writing){predictor, body, arguments, result});
}

static void describe_concepts(ns_json *json, const ns_concept_predictor *model)
{
    const ns_vocabulary *vocabulary = &model->knowledge.vocabulary;
    ns_json_text(json, "verdict", *model->verdict.text ? model->verdict.text : "unknown");
    ns_json_object(json, "input");
    ns_json_int(json, "height", model->shape.height);
    ns_json_int(json, "width", model->shape.width);
    ns_json_int(json, "channels", model->shape.channels);
    ns_json_bool(json, "features", model->shape.features);
    ns_json_end_object(json);
    ns_json_int(json, "min_objects", vocabulary->objects - vocabulary->optional_objects);
    ns_json_int(json, "max_objects", vocabulary->objects);
    ns_json_object(json, "concepts");
    for (int c = 0; c < vocabulary->concepts; c++) {
        ns_json_array(json, vocabulary->names[c]);
        for (int32_t value = 0; value < vocabulary->sizes[c]; value++)
            ns_json_text(json, NULL, ns_value_name(vocabulary, c, value).text);
        ns_json_end_array(json);
    }
    ns_json_end_object(json);
}

static void add_names(ns_json *json, const char *key, ns_names names)
{
    ns_json_array(json, key);
    for (int i = 0; i < names.count; i++)
        ns_json_text(json, NULL, names.names[i]);
    ns_json_end_array(json);
}

static void describe_scenes(ns_json *json, const nesy_predictor *p)
{
    bool vision = ns_scene_predictor_has_vision(&p->scenes);
    ns_json_text(json, "task", ns_sgg_mode_name(ns_scene_predictor_settings(&p->scenes)->mode));
    ns_json_bool(json, "vision", vision);
    ns_json_bool(json, "detector",
                 *ns_detector_settings_from(p->workspace.config).weights &&
                     !ns_needs_beyond_boxes(p));
    ns_json_int(json, "feature_count",
                vision ? 0 : ns_scene_predictor_model(&p->scenes)->sizes.given.features);
    add_names(json, "classes", p->scenes.vocabulary.classes);
    add_names(json, "predicates", p->scenes.vocabulary.predicates);
}

static ns_status describe(nesy_predictor *p, const void *arguments NS_UNUSED, FILE *out,
                          ns_error *err NS_UNUSED)
{
    ns_json *json = ns_json_new(true);
    ns_json_int(json, "format_version", NS_JSON_VERSION);
    ns_json_text(json, "family", ns_config_text(p->workspace.config, "family"));
    if (p->workspace.family_id == NS_GROUNDING)
        describe_concepts(json, &p->concepts);
    else
        describe_scenes(json, p);
    char *text = ns_json_finish(json);
    fputs(text, out);
    free(text);
    return NS_OK;
}

nesy_status nesy_predictor_describe(nesy_predictor *predictor, char **json)
{
    return ns_predictor_call(__func__, predictor, describe, NULL, json);
}

static ns_status write_rules(nesy_predictor *p, const void *arguments, FILE *out, ns_error *err)
{
    const nesy_format *format = arguments;
    if (ns_format_fault(*format))
        return ns_fail(err, NS_BAD_INPUT, "nesy_predictor_rules: %s", ns_format_fault(*format));
    NS_TRY(ns_predictor_expect(p, NS_NEURORULE, "nesy_predictor_rules", err));
    if (ns_wants_json(*format))
        ns_write_rules_json(out, &p->scenes.rule_base, &p->scenes.vocabulary);
    if (ns_wants_text(*format))
        ns_print_rules(out, &p->scenes.rule_base, &p->scenes.vocabulary);
    return NS_OK;
}

nesy_status nesy_predictor_rules(nesy_predictor *predictor, nesy_format format, char **result)
{
    return ns_predictor_call(__func__, predictor, write_rules, &format, result);
}
