#include "grounding/batch_mean.h"

#include "tensor/collective_ops.h"

void ns_batch_mean_deposit(const ns_batch_mean *mean, ns_tape *tape, const ns_batch *batch,
                           const ns_beliefs *beliefs)
{
    ns_backend *backend = tape->backend;
    int64_t count = ns_shape_count(beliefs->log_q->shape);
    float *q = NS_TAPE_TAKE(tape, float, count);
    if (batch->piece == 0)
        backend->fill(backend, mean->sums, 0, (size_t)mean->period * sizeof(float));
    NS_LAUNCH(backend, live_beliefs, beliefs->rows, beliefs->logic.diagram.slots, beliefs->logic,
              q);
    backend->column_sums(backend, q, count / mean->period, mean->period, mean->sums);
}

void ns_batch_mean_loss(const ns_batch_mean *mean, ns_tape *tape, const ns_batch *batch,
                        const ns_beliefs *beliefs)
{
    if (batch->piece == 0)
        ns_add_up(tape, (ns_peers){mean->comm, batch->exchanged}, mean->sums, mean->period);
    int slots = beliefs->logic.diagram.slots;
    int64_t cells = (int64_t)beliefs->rows * slots;
    float *loss = NS_TAPE_TAKE(tape, float, cells);
    float *grad = NS_TAPE_TAKE(tape, float, ns_shape_count(beliefs->log_q->shape));
    NS_LAUNCH(tape->backend, balance_loss, beliefs->rows, slots, beliefs->logic, mean->sums,
              mean->period, mean->prior, mean->weight, loss, grad);
    ns_tape_add_loss(tape, NS_METER_MAIN, loss, cells, beliefs->log_q, grad);
}
