/* SimCLR (Chen et al., 2020), as in the EGP paper's Appendix B.1: two augmented views of an image
 * must be nearer to each other than to all other views of the global batch. */
#ifndef NS_GROUNDING_EGP_ENCODERS_SIMCLR_H
#define NS_GROUNDING_EGP_ENCODERS_SIMCLR_H

#include "grounding/egp/encoders/encoding.h"

ns_encoder_declare ns_simclr_declare;
ns_encoder_run ns_simclr_encode;

/* Its loss, NT-Xent (formulas in kernels/grounding/encoders.h). One all-gather brings a rank
 * everyone's views, and a second their totals Z. It runs its own views against all, a micro-batch
 * at a time, and nothing is sent back. */
typedef struct {
    ns_comm *comm;     /* over device memory */
    float temperature; /* at least 0.03, so that no term underflows */
    ns_arena *memory;  /* of the device; it must outlive training */
    /* Made on first use: [ranks][micro_steps][views] of each, and [all views][views] of scratch. */
    float *records, *totals, *terms;
} ns_contrast;

/* z[rows][2 · dims] holds two unit vectors for each example of this micro-batch. With several
 * micro-batches, all must be recorded before the first loss. */
void ns_contrast_record(ns_contrast *contrast, ns_tape *tape, const ns_batch *batch,
                        const ns_tensor *z);

/* Collective in the first micro-batch. */
void ns_contrast_loss(ns_contrast *contrast, ns_tape *tape, const ns_batch *batch, ns_tensor *z);

#endif
