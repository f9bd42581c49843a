/* Logistic regression on a mixture's posteriors: its calibrated form, which needs no label. */
#ifndef NS_GROUNDING_SEARCH_LINEAR_PROBE_H
#define NS_GROUNDING_SEARCH_LINEAR_PROBE_H

#include "grounding/search/sample.h"

/* Collective. Fits one to each fold of device.posteriors, in every lane. Fills
 * weights[NS_FOLDS][inputs][values][NS_MIXTURES], and leaves the same in device.weights. */
void ns_fit_probes(const ns_search_sample *sample, float *weights);

/* Fills q[values] for x[inputs], from one lane's weights[inputs][values]. */
void ns_probe_probs(const ns_search_sample *sample, const float *weights, const float *x, float *q);

#endif
