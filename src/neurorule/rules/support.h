/* The support and precision of each hardened rule on the validation split. */
#ifndef NS_NEURORULE_RULES_SUPPORT_H
#define NS_NEURORULE_RULES_SUPPORT_H

#include "neurorule/model.h"

/* Collective. Fills the model's table of support. */
ns_status ns_measure_support(ns_scene_model *model, const ns_scenes *scenes, ns_comm *host,
                             ns_error *err);

#endif
