/* Gives each rank a GPU of its own, through the CUDA plug-in. */
#ifndef NS_MPI_GPUS_H
#define NS_MPI_GPUS_H

#include "comm/comm.h"

/* Collective; context->host is set. If no rank has a GPU it succeeds, leaves context->backend NULL,
 * and says why in err. If only some have one, or two would share one, it is bad input.
 * A GPU that this build cannot use counts as none. One rank opens NCCL only if told to.
 * It warns of ranks that cannot see the GPUs of their host's others, and tells NCCL if need be.
 * The plug-in lies beside the program or library, unless NESY_CUDA_PLUGIN names it. */
ns_status ns_claim_gpus(ns_context *context, int threads, bool always_nccl, ns_error *err);

/* Collective. Fails as that would, but opens nothing. */
ns_status ns_check_gpu_claims(ns_comm *host, ns_error *err);

#endif
