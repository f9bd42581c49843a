/* A grounding model's predictions as CSV and as JSON lines. */
#ifndef NS_GROUNDING_OUTPUT_PREDICTIONS_H
#define NS_GROUNDING_OUTPUT_PREDICTIONS_H

#include <stdio.h>

#include "grounding/predictor.h"

/* A row for each object, in the columns of a manifest. The first example brings the header. */
void ns_write_prediction_csv(FILE *out, const ns_prediction *prediction, bool first);

void ns_write_prediction_json(FILE *out, const ns_prediction *prediction);

#endif
