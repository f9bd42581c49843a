/* Why a model gives a scene's triplets, as text and JSON (docs/models/neurorule.md). */
#ifndef NS_NEURORULE_OUTPUT_REASONING_H
#define NS_NEURORULE_OUTPUT_REASONING_H

#include "neurorule/inference/explanation.h"

void ns_write_reasoning_text(FILE *out, const ns_reasoning *reasoning);
void ns_write_reasoning_json(FILE *out, const ns_reasoning *reasoning);

#endif
