/* Photographs for a NeuroRule model without vision, whose entities a detector finds. */
#ifndef NS_API_PHOTOGRAPHS_H
#define NS_API_PHOTOGRAPHS_H

#include "api/predictor.h"

/* Opens the predictor's detector, unless it is open. The message says what the model or the config
 * lacks for the photographs that `what` names. */
ns_status ns_require_detector(nesy_predictor *predictor, const char *what, ns_error *err);

/* For a command without photographs: fails if --set has given a detector's key. */
ns_status ns_refuse_detector_keys(const nesy_predictor *predictor, ns_error *err);

#endif
