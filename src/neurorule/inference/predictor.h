/* A finished run's hardened model, opened from its folder alone. Nothing here is collective. */
#ifndef NS_NEURORULE_INFERENCE_PREDICTOR_H
#define NS_NEURORULE_INFERENCE_PREDICTOR_H

#include "neurorule/inference/scene_prediction.h"
#include "neurorule/rules/rule_base.h"
#include "neurorule/rules/written_rules.h"
#include "neurorule/settings.h"

typedef struct {
    ns_scene_vocabulary vocabulary;
    ns_rule_base rule_base;
    struct ns_scene_predictor_state *state;
} ns_scene_predictor;

/* The config is the run's, and must outlive the predictor unchanged. A rules.file that was assigned
 * to it replaces the run's rules, and may add predicates to the vocabulary. Close it on failure
 * too. */
ns_status ns_scene_predictor_open(ns_scene_predictor *predictor, const char *folder,
                                  const ns_config *config, ns_new_predicate_policy policy,
                                  ns_backend *backend, ns_error *err);
void ns_scene_predictor_close(ns_scene_predictor *predictor);

const ns_neurorule_settings *ns_scene_predictor_settings(const ns_scene_predictor *predictor);

/* For scoring. */
struct ns_scene_model *ns_scene_predictor_model(const ns_scene_predictor *predictor);

/* Bad input, with the cause alone, if the scenes have another vocabulary or lack what the model
 * reads, such as features of the right size. */
ns_status ns_scene_predictor_accepts(const ns_scene_predictor *predictor, const ns_scenes *scenes,
                                     ns_error *err);

/* Whether the model has vision. Each scene must then be extracted before it is run, which gives it
 * detected entities or features until the next call. `next` is the scene after it, or NULL. */
bool ns_scene_predictor_has_vision(const ns_scene_predictor *predictor);
ns_status ns_scene_predictor_extract(ns_scene_predictor *predictor, ns_scene *scene,
                                     const ns_scene *next, ns_error *err);

/* Of the scene's detected entities, or else of its annotated ones. Valid until the next call. */
ns_scene_prediction ns_scene_predictor_run(ns_scene_predictor *predictor, const ns_scene *scene,
                                           bool detected);

/* The same scene as in the last call, with one rule left out. It leaves that call's result valid,
 * and is valid itself until the next of its kind. */
ns_scene_prediction ns_scene_predictor_run_without(ns_scene_predictor *predictor,
                                                   const ns_scene *scene, bool detected, int rule);

#endif
