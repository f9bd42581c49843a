/* Whether each explained triplet would still be predicted without each of its rules. */
#ifndef NS_NEURORULE_INFERENCE_ABLATION_H
#define NS_NEURORULE_INFERENCE_ABLATION_H

#include "neurorule/inference/explanation.h"
#include "neurorule/inference/predictor.h"

/* A triplet is predicted if `choice`, which has no pattern, gives it. The model runs again for each
 * rule that is shown, so the answer is exact at any chaining depth. */
void ns_ablate_rules(ns_reasoning *reasoning, ns_scene_predictor *predictor,
                     const ns_triplet_choice *choice);

#endif
