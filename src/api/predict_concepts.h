/* What a grounding model makes of new images. */
#ifndef NS_API_PREDICT_CONCEPTS_H
#define NS_API_PREDICT_CONCEPTS_H

#include "api/predictor.h"

typedef struct {
    ns_status (*take)(void *self, const ns_prediction *prediction, ns_error *err);
    void *self;
    bool distributions; /* as in ns_prediction */
} ns_prediction_sink;

/* Passes on each example of the inputs, which were opened with predictor->input. */
ns_status ns_predict_inputs(nesy_predictor *predictor, ns_inputs *inputs, ns_prediction_sink sink,
                            ns_error *err);

#endif
