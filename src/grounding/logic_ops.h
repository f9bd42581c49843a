/* The knowledge's losses and samplers, on the tape. */
#ifndef NS_GROUNDING_LOGIC_OPS_H
#define NS_GROUNDING_LOGIC_OPS_H

#include "tensor/tape.h"

/* The classifier's ln q for one micro-batch. */
typedef struct {
    ns_logic_batch logic;
    int rows;
    ns_tensor *log_q;         /* [rows · objects][values of all concepts] */
    ns_affinities affinities; /* guide the samplers */
} ns_concept_log_probs;

/* −ln P(label) = −ln Σ_z p(y | z) q(z | x), exactly, by weighted model counting: equation (1) of
 * the EGP paper, and the first term of its (5). */
void ns_semantic_loss(ns_tape *tape, const ns_concept_log_probs *log_probs);

/* Cross-entropy against assignments[all examples][slots], in device memory. */
void ns_assignment_loss(ns_tape *tape, const ns_concept_log_probs *log_probs,
                        const int32_t *assignments);

/* Runs the kernel of that name; `settings` brings all but the batch, the affinities and the
 * scratch. */
void ns_advance_chains(ns_tape *tape, const ns_concept_log_probs *log_probs,
                       ns_advance_chains_args settings);

/* The same, then the cross-entropy against the mean of the assignments that the chains visited. */
void ns_visit_loss(ns_tape *tape, const ns_concept_log_probs *log_probs,
                   ns_advance_chains_args settings);

/* −weight · H / n, for the entropy of q given the label, or for that of q itself. */
void ns_entropy_loss(ns_tape *tape, const ns_concept_log_probs *log_probs, bool conditional,
                     float weight);

#endif
