/* The concept labels that would settle a verdict: a few clear images to name the values that tie,
 * and for values that the labels cannot vouch for, some to train on and some to measure. */
#ifndef NS_GROUNDING_VERDICT_LABEL_QUERIES_H
#define NS_GROUNDING_VERDICT_LABEL_QUERIES_H

#include "grounding/verdict/surrogate.h"
#include "grounding/verdict/verdict.h"

/* Fills in verdict->questions. `error` is the share of new images that the model misreads. */
void ns_choose_questions(ns_verdict *verdict, const ns_observations *o,
                         const ns_surrogate *surrogate, const ns_split *train,
                         double withheld_share, double error);

/* How often an image's label would misname the value that the surrogate reads in it. The model's
 * errors lie mostly among the images on which the two differ. */
static inline double ns_naming_error(double surrogate_error, double model_error)
{
    return surrogate_error + model_error / 3;
}

#endif
