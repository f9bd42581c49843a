/* For each head of an embedding, a small net that predicts it from the other heads:
 *
 *     A = Σ_k mean (adversary_k(z_others) − z_k)²
 *
 * The adversaries descend A while the embedding climbs λ A, in one backward pass. */
#ifndef NS_GROUNDING_EGP_ENCODERS_ADVERSARIES_H
#define NS_GROUNDING_EGP_ENCODERS_ADVERSARIES_H

#include "nn/net.h"

typedef struct {
    int first; /* of their layers in the net */
    int heads, dims;
    float weight; /* λ */
} ns_adversaries;

/* Adds a chain of two linear layers. */
void ns_add_perceptron(ns_net *net, int inputs, int outputs, ns_activation last);

/* Adds their layers; none for a single head. */
ns_adversaries ns_add_adversaries(ns_net *net, int heads, int dims, float weight);

/* A loss on z[rows][heads · dims]. The meter gets (1 − λ) A, the sum of both sides' terms. */
void ns_oppose(const ns_adversaries *adversaries, const ns_net *net, ns_tape *tape, ns_tensor *z,
               const int32_t *examples);

#endif
