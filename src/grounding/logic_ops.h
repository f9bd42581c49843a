/* The knowledge's losses and samplers, on the tape. */
#ifndef NS_GROUNDING_LOGIC_OPS_H
#define NS_GROUNDING_LOGIC_OPS_H

#include "tensor/tape.h"

/* One micro-batch as the classifier sees it. */
typedef struct {
    ns_logic_batch logic;
    int rows;
    ns_tensor *log_q; /* [rows · objects][values of all concepts] */
} ns_beliefs;

/* −ln P(label), exactly. */
void ns_semantic_loss(ns_tape *tape, const ns_beliefs *beliefs);

/* Cross-entropy against assignments[all examples][slots], in device memory. */
void ns_assignment_loss(ns_tape *tape, const ns_beliefs *beliefs, const int32_t *assignments);

/* Runs the kernel of that name; `settings` brings all but the batch and the scratch. */
void ns_advance_chains(ns_tape *tape, const ns_beliefs *beliefs, ns_advance_chains_args settings);

#endif
