/* Collectives on GPU memory, and the plug-in's entry point.
 *
 * NCCL has a stream of its own, tied to the back end's by events. The communicator does not block,
 * so that every wait can poll for errors and give up at a deadline. */
#include <nccl.h>
#include <sched.h>

#include "comm/plugin.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/version.h"
#include "cuda/gpu.h"

/* The host runs at most so many collectives ahead. Further on, a stalled peer would fill CUDA's
 * launch queue and block this rank inside a launch, where it cannot poll. */
#define IN_FLIGHT 16

typedef struct {
    ns_comm table;
    ns_gpu *gpu;
    ncclComm_t nccl;
    cudaStream_t stream;
    cudaEvent_t ready, done[IN_FLIGHT];
    int64_t issued;
    ns_comm *host;
} nccl_link;

/* Aborting frees the kernels that spin on the peers, which would keep the process from ending. */
static void give_up(nccl_link *self, const ns_error *why)
{
    if (self->nccl)
        ncclCommAbort(self->nccl);
    ns_fatal("NCCL: %s", why->message);
}

static void check(nccl_link *self, const char *what, ncclResult_t result)
{
    if (result == ncclSuccess || result == ncclInProgress)
        return;
    ns_error why;
    ns_error_set(&why, "%s failed: %s. %s NCCL_DEBUG=WARN tells more", what,
                 ncclGetErrorString(result), ncclGetLastError(self->nccl));
    give_up(self, &why);
}

/* Returns whether a call is still in progress. */
static bool poll_link(nccl_link *self, const char *what, double waited)
{
    ncclResult_t state, asked = ncclCommGetAsyncError(self->nccl, &state);
    state = asked == ncclSuccess ? state : asked;
    check(self, what, state);
    ns_error why;
    if (self->host->overdue(self->host, waited, &why))
        give_up(self, &why);
    return state == ncclInProgress;
}

static void watch(void *self, double waited)
{
    poll_link(self, "a collective", waited);
}

/* A call has reached the stream only once it is no longer in progress. */
static void settle(nccl_link *self, const char *what, ncclResult_t result)
{
    check(self, what, result);
    double started = ns_now();
    while (result == ncclInProgress && poll_link(self, what, ns_now() - started))
        sched_yield();
}

/* The next collective will follow all work that the back end has queued. */
static nccl_link *begin(ns_comm *comm)
{
    nccl_link *self = (nccl_link *)comm;
    ns_gpu_flush(self->gpu);
    ns_gpu_wait_for(self->gpu, self->done[self->issued % IN_FLIGHT]);
    NS_CUDA(cudaEventRecord(self->ready, self->gpu->stream));
    NS_CUDA(cudaStreamWaitEvent(self->stream, self->ready, 0));
    return self;
}

static void end(nccl_link *self, const char *what, ncclResult_t result)
{
    settle(self, what, result);
    NS_CUDA(cudaEventRecord(self->done[self->issued++ % IN_FLIGHT], self->stream));
}

static void join(ns_comm *comm)
{
    nccl_link *self = (nccl_link *)comm;
    ns_gpu_flush(self->gpu);
    if (self->issued > 0)
        NS_CUDA(
            cudaStreamWaitEvent(self->gpu->stream, self->done[(self->issued - 1) % IN_FLIGHT], 0));
}

static ncclDataType_t nccl_type(ns_dtype type)
{
    return type == NS_F32   ? ncclFloat32
           : type == NS_F64 ? ncclFloat64
           : type == NS_I32 ? ncclInt32
                            : ncclInt64;
}

static void start_all_reduce(ns_comm *comm, void *data, int64_t count, ns_dtype type)
{
    nccl_link *self = begin(comm);
    end(self, "all-reduce",
        ncclAllReduce(data, data, (size_t)count, nccl_type(type), ncclSum, self->nccl,
                      self->stream));
}

static void all_reduce(ns_comm *comm, void *data, int64_t count, ns_dtype type)
{
    start_all_reduce(comm, data, count, type);
    join(comm);
}

static void all_gather(ns_comm *comm, void *data, size_t bytes)
{
    nccl_link *self = begin(comm);
    const char *own = (char *)data + comm->rank * bytes;
    end(self, "all-gather", ncclAllGather(own, data, bytes, ncclUint8, self->nccl, self->stream));
    join(comm);
}

static void reduce_scatter(ns_comm *comm, void *data, int64_t count, ns_dtype type)
{
    nccl_link *self = begin(comm);
    char *own = (char *)data + comm->rank * count * ns_dtype_size(type);
    end(self, "reduce-scatter",
        ncclReduceScatter(data, own, (size_t)count, nccl_type(type), ncclSum, self->nccl,
                          self->stream));
    join(comm);
}

static void broadcast(ns_comm *comm, void *data, size_t bytes, int root)
{
    nccl_link *self = begin(comm);
    end(self, "broadcast",
        ncclBroadcast(data, data, bytes, ncclUint8, root, self->nccl, self->stream));
    join(comm);
}

static void abort_job(ns_comm *comm, int status)
{
    ns_comm *host = ((nccl_link *)comm)->host;
    host->abort(host, status);
}

static void close_link(ns_comm *comm)
{
    nccl_link *self = (nccl_link *)comm;
    join(comm);
    ns_gpu_wait_for(self->gpu, NULL);
    self->gpu->watch = NULL;
    settle(self, "closing", ncclCommFinalize(self->nccl));
    ncclCommDestroy(self->nccl);
    for (int i = 0; i < IN_FLIGHT; i++)
        NS_CUDA(cudaEventDestroy(self->done[i]));
    NS_CUDA(cudaEventDestroy(self->ready));
    NS_CUDA(cudaStreamDestroy(self->stream));
    free(self);
}

static ns_comm *connect_ranks(ns_backend *backend, ns_comm *host)
{
    nccl_link *self = NS_NEW(nccl_link, 1);
    self->table = (ns_comm){.rank = host->rank,
                            .size = host->size,
                            .local_rank = host->local_rank,
                            .local_size = host->local_size,
                            .hosts = host->hosts,
                            .all_reduce = all_reduce,
                            .start_all_reduce = start_all_reduce,
                            .join = join,
                            .all_gather = all_gather,
                            .reduce_scatter = reduce_scatter,
                            .broadcast = broadcast,
                            .abort = abort_job,
                            .close = close_link};
    self->gpu = (ns_gpu *)backend;
    self->host = host;
    NS_CUDA(cudaStreamCreateWithFlags(&self->stream, cudaStreamNonBlocking));
    NS_CUDA(cudaEventCreateWithFlags(&self->ready, cudaEventDisableTiming));
    for (int i = 0; i < IN_FLIGHT; i++)
        NS_CUDA(cudaEventCreateWithFlags(&self->done[i], cudaEventDisableTiming));

    int version = 0;
    ncclGetVersion(&version);
    ns_note_library("nccl", "%d.%d.%d", version / 10000, version / 100 % 100, version % 100);

    ncclUniqueId id = {0};
    if (host->rank == 0)
        settle(self, "starting", ncclGetUniqueId(&id));
    host->broadcast(host, &id, sizeof id, 0);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclResult_t result = ncclCommInitRankConfig(&self->nccl, host->size, id, host->rank, &config);
    /* Even after a success, only the communicator's own state says that it is ready. */
    settle(self, "connecting", result == ncclSuccess ? ncclInProgress : result);
    self->gpu->watch = watch;
    self->gpu->watcher = self;
    return &self->table;
}

static void attach(const ns_plugin_loader *loader)
{
    ns_on_fatal(loader->fatal);
    ns_log_redirect(loader->log);
    ns_log_open(NS_LOG_PLAIN);
    ns_on_library(loader->note_library);
}

const ns_plugin ns_cuda_plugin = {NS_PLUGIN_LAYOUT, attach,      ns_gpu_count,
                                  ns_gpu_bus_id,    ns_gpu_open, connect_ranks};
