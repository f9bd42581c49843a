/* The split-latent autoencoder of the EGP paper's Appendix B.5. One trunk feeds a head of length 1
 * for each concept, and a decoder reads them all. A small adversary predicts each head from the
 * others:
 *
 *     L = L_recon − λ A        A = Σ_k mean (adversary_k(z_others) − z_k)²
 *
 * The adversaries descend A while the encoder descends L, in one backward pass.
 *
 * Beyond the paper: it sees the object's crop, and with `recolour` all heads but the first are
 * computed from a copy in random colours, so the decoder can take the true ones only from the
 * first. */
#ifndef NS_GROUNDING_EGP_ENCODERS_SPLIT_LATENT_H
#define NS_GROUNDING_EGP_ENCODERS_SPLIT_LATENT_H

#include "grounding/egp/encoders/encoding.h"

ns_encoder_declare ns_split_declare;
ns_encoder_run ns_split_encode;

typedef struct {
    int first; /* of their layers in the net */
    int heads, dims;
    float weight; /* λ */
} ns_adversaries;

/* Adds their layers; none for a single head. */
ns_adversaries ns_add_adversaries(ns_net *net, int heads, int dims, float weight);

/* A loss on z[rows][heads · dims]. The meter gets (1 − λ) A, the sum of both sides' terms. */
void ns_adversarial_loss(const ns_adversaries *adversaries, const ns_net *net, ns_tape *tape,
                         ns_tensor *z, const int32_t *examples);

/* Scales each of the `heads` equal parts of every row to length 1. */
ns_tensor *ns_unit_heads(ns_tape *tape, ns_tensor *x, int heads);

/* A copy of images in random colours, keyed by tape->row_keys. No gradient passes. */
ns_tensor *ns_recolour(ns_tape *tape, const ns_tensor *x);

#endif
