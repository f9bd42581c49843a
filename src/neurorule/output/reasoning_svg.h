/* Draws explanations: a panel for each triplet, with the scene and to its right the logit's terms.
 */
#ifndef NS_NEURORULE_OUTPUT_REASONING_SVG_H
#define NS_NEURORULE_OUTPUT_REASONING_SVG_H

#include "neurorule/inference/explanation.h"

void ns_write_reasoning_svg(FILE *out, const ns_reasoning *reasoning);

#endif
