/* Random draws that gradients pass through (kernels/nn/latent.h). tape->row_keys keys them. */
#ifndef NS_TENSOR_LATENT_H
#define NS_TENSOR_LATENT_H

#include "tensor/tape.h"

/* u = μ + σ ε from moments[rows][μ, then ln σ²]. Adds weight times the KL divergence from the
 * standard normal to the loss, for the rows whose owner is not NS_PADDING. */
ns_tensor *ns_draw_latent(ns_tape *tape, ns_tensor *moments, const int32_t *owners, float weight);

typedef struct {
    const int32_t *first; /* device, [slots + 1]: where each slot's values begin in a row */
    int slots;
    int group; /* neighbouring slots that are drawn as one world */
    bool hard;
} ns_gumbel_layout;

/* At the step's `relaxation`. */
ns_tensor *ns_gumbel(ns_tape *tape, ns_tensor *log_q, ns_gumbel_layout layout);

#endif
