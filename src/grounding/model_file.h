/* A grounding model's file: the classifier, any frozen backbone, and what is known of the model. */
#ifndef NS_GROUNDING_MODEL_FILE_H
#define NS_GROUNDING_MODEL_FILE_H

#include "core/intern.h"
#include "grounding/classifier.h"

/* `supervised` has the ids (data/images/withheld.h) of the images whose concept labels it has
 * learned. */
ns_status ns_model_save(const ns_classifier *classifier, const ns_frozen_backbone *frozen_backbone,
                        const char *verdict, const ns_interner *supervised, const char *folder,
                        ns_error *err);

ns_status ns_model_open(ns_safetensors **file, const char *folder, ns_error *err);

/* One of ns_verdict_names; "" for a model that was saved without one. */
const char *ns_model_verdict(const ns_safetensors *file);

/* Adds those ids to the set. False if the file does not say. */
bool ns_model_supervised_images(const ns_safetensors *file, ns_interner *supervised);

#endif
