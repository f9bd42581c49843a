/* Ops over the rows of all ranks. They are collective, forward and backward. */
#ifndef NS_TENSOR_COLLECTIVE_OPS_H
#define NS_TENSOR_COLLECTIVE_OPS_H

#include "comm/comm.h"
#include "tensor/tape.h"

typedef struct {
    ns_comm *comm;         /* over device memory */
    ns_traffic *exchanged; /* may be NULL */
} ns_peers;

/* Not an op: data[count] becomes its sum over ranks, counted in a step's timers and traffic. */
void ns_all_reduce_in_step(ns_tape *tape, ns_peers peers, float *data, int64_t count);

/* Overwrites x, like ns_activate. */
ns_tensor *ns_sum_over_ranks(ns_tape *tape, ns_peers peers, ns_tensor *x);

/* Parameters of one number a channel. */
typedef struct {
    ns_tensor *gain, *bias, *running_mean, *running_variance;
} ns_norm_weights;

/* Normalises images by the global batch, without those where owners[images] is NS_PADDING. A
 * tape that learns also moves the running statistics. One that infers uses them, and needs neither
 * peers nor owners. */
ns_tensor *ns_batch_norm(ns_tape *tape, ns_peers peers, ns_tensor *x, const int32_t *owners,
                         ns_norm_weights weights);

#endif
