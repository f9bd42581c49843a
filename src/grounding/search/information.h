/* How much better an example's images and label fit each other than images of other examples
 * would, in nats:
 *
 *     I = ln Σ_{z ⊨ y} P(z | y) Π_s q(z_s | x_s) / π(z_s)  −  Σ_objects TC(x)
 *
 * A shortcut merges two values, and so loses some of it; splitting a value by appearance gains
 * nothing. q has not seen the example, and π is its mean. P(z | y) ∝ Π_s θ_{y,s}(z_s) has the
 * marginals of the other fold's posteriors. The total correlation TC keeps concepts that read one
 * and the same thing in an image from counting it twice. No true concept is read. */
#ifndef NS_GROUNDING_SEARCH_INFORMATION_H
#define NS_GROUNDING_SEARCH_INFORMATION_H

#include "grounding/search/sample.h"

/* Collective. Fills scores[examples][NS_MIXTURES], from device.posteriors and from
 * probs[rows][values][NS_MIXTURES], which is q in host memory. */
void ns_held_out_information(const ns_search_sample *sample, const float *probs, float *scores);

#endif
