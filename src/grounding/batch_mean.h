/* Losses on the mean q of the global batch (kernels/grounding/balance.h). */
#ifndef NS_GROUNDING_BATCH_MEAN_H
#define NS_GROUNDING_BATCH_MEAN_H

#include "grounding/logic_ops.h"
#include "train/loop.h"

typedef struct {
    ns_comm *comm;      /* over device memory */
    int period;         /* the diagram's width; or one object's values, which pools the objects */
    const float *prior; /* device, [period], for the cross-entropy; NULL for the lack of entropy */
    float weight;       /* of each distribution's loss */
    float *sums;        /* device, [period] */
} ns_batch_mean;

/* With several micro-batches, all must be recorded before the first loss. */
void ns_batch_mean_record(const ns_batch_mean *mean, ns_tape *tape, const ns_batch *batch,
                          const ns_concept_log_probs *log_probs);

/* Collective in the first micro-batch. */
void ns_batch_mean_loss(const ns_batch_mean *mean, ns_tape *tape, const ns_batch *batch,
                        const ns_concept_log_probs *log_probs);

#endif
