/* An object's other concepts may hide one from the label, as in `a and not b`. The images pin it
 * there all the same if it looks as it does where the label shows it. */
#ifndef NS_GROUNDING_VERDICT_TRANSFER_H
#define NS_GROUNDING_VERDICT_TRANSFER_H

#include "grounding/verdict/sensitivity.h"

/* Fits a linear probe, or names the bound clusters, on the slots that the labels show. Where that
 * reads a value's hidden slots as the model does, the value ceases to be blind and is marked in
 * transferred[values]. */
void ns_transfer_to_hidden(ns_sensitivity *sensitivity, const ns_observations *o, const bool *used,
                           bool *transferred);

#endif
