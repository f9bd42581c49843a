/* A finished run's model of either family, on one rank alone. */
#ifndef NS_API_PREDICTOR_H
#define NS_API_PREDICTOR_H

#include "api/workspace.h"
#include "grounding/predictor.h"
#include "neurorule/detector/detector.h"
#include "neurorule/inference/predictor.h"
#include "neurorule/inference/scene_graph.h"

struct nesy_predictor {
    nesy_session session;
    ns_workspace workspace;
    char *folder;
    ns_concept_predictor concepts; /* grounding */
    ns_input_settings input;       /* likewise */
    bool has_warned;               /* of its verdict */
    ns_scene_predictor scenes;     /* NeuroRule */
    ns_detector *detector;         /* likewise, from the first photograph on */
};

/* nesy_predictor_open for another purpose. *predictor is NULL on failure. */
ns_status ns_predictor_open(nesy_predictor **predictor, const nesy_config *run,
                            ns_config_purpose purpose, ns_error *err);

/* Fails unless the model is of that family. `function` is for the message. */
ns_status ns_predictor_expect(const nesy_predictor *predictor, ns_family_id family,
                              const char *function, ns_error *err);

/* NULL if a NeuroRule model reads only boxes and classes, and otherwise what else it reads. */
const char *ns_needs_beyond_boxes(const nesy_predictor *predictor);

/* As ns_call, with a body that writes a text. *result gets it unless the body fails. */
typedef ns_status ns_predictor_body(nesy_predictor *, const void *arguments, FILE *out, ns_error *);
nesy_status ns_predictor_call(const char *function, nesy_predictor *predictor,
                              ns_predictor_body *body, const void *arguments, char **result);

#endif
