/* Runs a model over scenes without learning, and brings the results to the host. */
#ifndef NS_NEURORULE_INFERENCE_INFERENCE_H
#define NS_NEURORULE_INFERENCE_INFERENCE_H

#include "neurorule/forward.h"
#include "neurorule/inference/scene_prediction.h"

#define NS_MOST_VIEWS 64

typedef struct {
    ns_scene_model *model;
    ns_tape tape;
    ns_arena memory;
    /* Of the last call. */
    ns_thoughts thoughts;
    ns_scene_reading readings[NS_MOST_VIEWS];
} ns_reader;

/* Soft rules are read at rules.last_temperature. */
ns_reader *ns_reader_new(ns_scene_model *model);
/* Accepts NULL. */
void ns_reader_free(ns_reader *reader);

ns_pass ns_pass_for_task(const ns_scene_model *model, ns_model_part rules, bool open);

/* Without rules, a reading has no truth and no conclusions. */
void ns_reader_read(ns_reader *reader, const ns_view *views, int count, ns_pass pass);

/* A tensor of the last call; the copy lasts until the next. */
float *ns_reader_fetch(ns_reader *reader, const ns_tensor *tensor);

#endif
