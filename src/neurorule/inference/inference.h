/* Runs a model over scenes without learning, and brings the results to the host. */
#ifndef NS_NEURORULE_INFERENCE_INFERENCE_H
#define NS_NEURORULE_INFERENCE_INFERENCE_H

#include "neurorule/forward.h"
#include "neurorule/inference/scene_prediction.h"

#define NS_MAX_VIEWS 64

typedef struct {
    ns_scene_model *model;
    ns_tape tape;
    ns_arena memory;
    /* Of the last call. */
    ns_model_output output;
    ns_scene_prediction predictions[NS_MAX_VIEWS];
} ns_inference;

/* Soft rules run at rules.last_temperature. */
ns_inference *ns_inference_new(ns_scene_model *model);
/* Accepts NULL. */
void ns_inference_free(ns_inference *inference);

ns_pass ns_pass_for_task(const ns_scene_model *model, ns_model_part rules, bool open_vocabulary);

/* Without rules, a prediction has no truth values and no rule logits. */
void ns_inference_run(ns_inference *inference, const ns_view *views, int count, ns_pass pass);

/* A tensor of the last call; the copy lasts until the next. */
float *ns_inference_fetch(ns_inference *inference, const ns_tensor *tensor);

#endif
