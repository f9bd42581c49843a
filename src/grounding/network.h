/* What a predictor computes for a lone object, as a list of ops (tensor/trace.h). */
#ifndef NS_GROUNDING_NETWORK_H
#define NS_GROUNDING_NETWORK_H

#include "grounding/predictor.h"
#include "io/json.h"

/* Adds "nodes", of which the first is one picture of 0 to 1 at the training size, or one feature
 * vector, and "outputs", the node of each concept's ln q. `arrays` is a stream into memory. */
ns_status ns_write_network(ns_json *json, FILE *arrays, const ns_concept_predictor *predictor,
                           ns_backend *backend, ns_error *err);

#endif
