/* A model's output for one scene, in host memory. */
#ifndef NS_NEURORULE_INFERENCE_SCENE_PREDICTION_H
#define NS_NEURORULE_INFERENCE_SCENE_PREDICTION_H

#include "neurorule/pairs.h"

/* N entities, M pairs, C classes, P predicates. Entries with s = o mean nothing. */
typedef struct {
    ns_entities entities;     /* with the classes and scores that the model used */
    const float *class_probs; /* [N][C], as guards read them */
    const float *truth;       /* t[M][P], as the last round of rules read it; 0 where s = o */
    const float *neural_logits, *rule_logits, *fused_logits; /* the logits z, ρ and y, [M][P] */
    ns_scene_pairs pairs;
} ns_scene_prediction;

#endif
