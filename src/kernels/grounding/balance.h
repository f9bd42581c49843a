/* Losses on the mean m of q over the global batch. Both grids are examples × slots. */
#ifndef NS_KERNELS_GROUNDING_BALANCE_H
#define NS_KERNELS_GROUNDING_BALANCE_H

#include "kernels/grounding/logic.h"

#define NS_MIN_MEAN 1e-12f

NS_PORTABLE int ns_slot_is_live(const ns_logic_batch *batch, int64_t row, int slot)
{
    return batch->examples[row] != NS_PADDING &&
           !ns_slot_is_absent(&batch->diagram, batch->log_q + row * batch->diagram.width, slot);
}

/* q, or 0 for padding and absent objects. */
typedef struct {
    ns_logic_batch batch;
    float *q; /* [rows][width] */
} ns_live_probs_args;

NS_KERNEL(live_probs)
{
    const ns_diagram *d = &a->batch.diagram;
    int live = ns_slot_is_live(&a->batch, row, column);
    for (int at = d->slot_first[column]; at < d->slot_first[column + 1]; at++)
        a->q[row * d->width + at] = live ? expf(a->batch.log_q[row * d->width + at]) : 0.0f;
}

/* For each distribution m: weight · (−Σ prior ln m), or without a prior weight · (1 − H(m) / ln V).
 * The instances that make up m share its loss equally. */
typedef struct {
    ns_logic_batch batch;
    const float *sums;  /* [period] of q over all ranks */
    int period;         /* the width; or one object's values, which pools the objects */
    const float *prior; /* [period] or NULL */
    float weight;
    float *loss; /* [rows][slots] */
    float *grad;
} ns_balance_loss_args;

NS_KERNEL(balance_loss)
{
    const ns_diagram *d = &a->batch.diagram;
    int first = d->slot_first[column], size = d->slot_first[column + 1] - first;
    const float *sums = a->sums + first % a->period,
                *log_q = a->batch.log_q + row * d->width + first;
    float *grad = a->grad + row * d->width + first, count = 0.0f, loss = a->prior ? 0.0f : 1.0f;
    for (int v = 0; v < size; v++) {
        count += sums[v];
        grad[v] = 0.0f;
    }
    a->loss[i] = 0.0f;
    if (!ns_slot_is_live(&a->batch, row, column))
        return;
    for (int v = 0; v < size; v++) {
        float mean = sums[v] / count + NS_MIN_MEAN, slope;
        if (a->prior) {
            loss -= a->prior[first % a->period + v] * logf(mean);
            slope = -a->prior[first % a->period + v] / mean;
        } else {
            loss += mean * logf(mean) / logf((float)size);
            slope = (logf(mean) + 1.0f) / logf((float)size);
        }
        grad[v] = a->weight * slope * expf(log_q[v]) / count;
    }
    a->loss[i] = a->weight * loss / count;
}

#endif
