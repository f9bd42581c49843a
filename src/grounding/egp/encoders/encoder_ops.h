/* Ops of the split-latent autoencoder. */
#ifndef NS_GROUNDING_EGP_ENCODERS_ENCODER_OPS_H
#define NS_GROUNDING_EGP_ENCODERS_ENCODER_OPS_H

#include "tensor/ops.h"

/* The same values, shared with x. The gradient that passes back is multiplied by `factor`. */
ns_tensor *ns_scale_gradient(ns_tape *tape, ns_tensor *x, float factor);

/* Scales each of the `heads` equal parts of every row to length 1. */
ns_tensor *ns_unit_heads(ns_tape *tape, ns_tensor *x, int heads);

/* A copy of images in random colours, keyed by tape->row_keys. No gradient passes. */
ns_tensor *ns_recolour(ns_tape *tape, const ns_tensor *x);

#endif
