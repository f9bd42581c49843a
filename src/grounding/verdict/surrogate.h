/* The model has learned the labels of training, so its readings there cannot vouch for its names.
 * A surrogate reads each of those images as the model reads others that look like it, and has
 * never seen the image's own labels. */
#ifndef NS_GROUNDING_VERDICT_SURROGATE_H
#define NS_GROUNDING_VERDICT_SURROGATE_H

#include "grounding/verdict/observations.h"

/* Its rows are those of the observations' features. */
typedef struct {
    int32_t *values;  /* [rows][concepts] */
    float *errors;    /* [rows][concepts] how often it and the model differ on images as clear */
    double agreement; /* with the model, for the concept on which that is least */
    double cluster_agreement; /* the same of the run's clusters; −∞ without any */
} ns_surrogate;

/* It gives only values that are used[values], of which each concept has one. */
ns_surrogate ns_surrogate_fit(const ns_observations *o, const bool *used);
void ns_surrogate_free(ns_surrogate *surrogate);

#endif
