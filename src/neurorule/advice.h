/* Says plainly where a model's training cannot have found rules to rely on. */
#ifndef NS_NEURORULE_ADVICE_H
#define NS_NEURORULE_ADVICE_H

#include "io/json.h"
#include "neurorule/model.h"

/* Lines of text, or "" if there is nothing to say. The caller frees it. */
char *ns_training_advice(const ns_scene_model *model);

/* Adds those lines as the array `warnings`. Accepts NULL. */
void ns_json_advice(ns_json *json, const char *advice);

#endif
