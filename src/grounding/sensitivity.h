/* Which misreadings the labels would show. A label is blind to one if it holds all the same with
 * another value for that one picture. */
#ifndef NS_GROUNDING_SENSITIVITY_H
#define NS_GROUNDING_SENSITIVITY_H

#include "grounding/observations.h"

typedef struct {
    /* [values] over the pictures read as it, the least share on which the label rules out some
     * other value */
    float *shown;
    /* [values] a good part of those pictures could be the value of this number, and no label would
     * show it */
    bool (*blind_to)[NS_MOST_SYMBOLS];
    bool *blind; /* [values] to any */
} ns_sensitivity;

ns_sensitivity ns_measure_sensitivity(const ns_observations *o);
void ns_sensitivity_free(ns_sensitivity *sensitivity);

#endif
