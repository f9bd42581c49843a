/* The learning rate's schedule: decay, cosine annealing and warm-up. */
#ifndef NS_TRAIN_SCHEDULE_H
#define NS_TRAIN_SCHEDULE_H

#include "train/job.h"

/* lr · decay^epoch · ½ (1 + cos π t) · min(1, (steps so far + 1) / warm-up), where t runs from 0 to
 * 1 over the phase's span.
 *
 * With k = batch / reference_batch, lr is multiplied by k for SGD and by √k for Adam, which keeps
 * the noise of an epoch's updates. The warm-up keeps its examples, and for k > 1 lasts at least 5%
 * of the steps. */
float ns_learning_rate(const ns_job *job, const ns_phase *phase, int64_t step);

#endif
