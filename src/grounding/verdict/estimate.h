/* The model's concept accuracy on new images like the held-out ones, without true concepts. */
#ifndef NS_GROUNDING_VERDICT_ESTIMATE_H
#define NS_GROUNDING_VERDICT_ESTIMATE_H

#include "grounding/verdict/error_model.h"

/* With a 99% interval. */
typedef struct {
    double value, low, high;
} ns_estimate;

/* As far as the labels show errors. */
ns_estimate ns_estimate_by_labels(const ns_error_model *errors);

/* The same for images in which all values that are used[values] are equally common. */
ns_estimate ns_estimate_balanced(const ns_observations *o, const ns_error_model *errors,
                                 const bool *used);

/* ns_estimate_by_labels, less the errors that the withheld concept labels show among the readings
 * that are hidden[values] from the labels. False if those are too few to tell. */
bool ns_estimate_by_concept_labels(ns_estimate *estimate, const ns_observations *o,
                                   const ns_error_model *errors, const bool *hidden);

#endif
