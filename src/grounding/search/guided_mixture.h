/* The label-guided mixture. Each concept has a Gaussian for each value, with one covariance:
 *
 *     p(f₁ … fₙ, y) = Σ_{z ⊨ y} Π_s π(z_s) N(f_s; μ[z_s], Σ)
 *
 * EM fits NS_MIXTURES of them at once. A concept label fixes its slot. */
#ifndef NS_GROUNDING_SEARCH_GUIDED_MIXTURE_H
#define NS_GROUNDING_SEARCH_GUIDED_MIXTURE_H

#include "grounding/search/sample.h"

/* Collective. Starts from readings[NS_MIXTURES][rows][concepts], where NS_UNKNOWN leaves a slot to
 * its label, and leaves P(z_s | f, y) in device.posteriors after so many iterations. */
void ns_fit_guided_mixtures(const ns_search_sample *sample, const int16_t *readings,
                            int iterations);

#endif
