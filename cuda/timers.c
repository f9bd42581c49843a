/* The back end's stopwatch: events in the stream, read long after they have passed. */
#include "core/memory.h"
#include "cuda/gpu.h"

/* More than the host can run ahead, so that reusing the oldest event does not wait. */
#define MARKS 2048

struct ns_gpu_stopwatch {
    cudaEvent_t marks[MARKS];
    ns_account accounts[MARKS]; /* of the time from a mark to the next */
    int64_t made, counted;
    double seconds[NS_ACCOUNTS];
};

static void count_oldest(ns_gpu *gpu)
{
    struct ns_gpu_stopwatch *watch = gpu->stopwatch;
    int64_t from = watch->counted % MARKS, to = ++watch->counted % MARKS;
    float milliseconds;
    ns_gpu_wait_for(gpu, watch->marks[to]);
    NS_CUDA(cudaEventElapsedTime(&milliseconds, watch->marks[from], watch->marks[to]));
    watch->seconds[watch->accounts[from]] += 1e-3 * milliseconds;
}

static void charge(ns_backend *backend, ns_account account)
{
    ns_gpu *gpu = (ns_gpu *)backend;
    struct ns_gpu_stopwatch *watch = gpu->stopwatch;
    if (watch->made - watch->counted == MARKS)
        count_oldest(gpu);
    int64_t at = watch->made++ % MARKS;
    watch->accounts[at] = account;
    NS_CUDA(cudaEventRecord(watch->marks[at], gpu->stream));
}

static void collect_charges(ns_backend *backend, double *seconds)
{
    ns_gpu *gpu = (ns_gpu *)backend;
    struct ns_gpu_stopwatch *watch = gpu->stopwatch;
    while (watch->counted + 1 < watch->made)
        count_oldest(gpu);
    for (int account = 0; account < NS_ACCOUNTS; account++) {
        seconds[account] += watch->seconds[account];
        watch->seconds[account] = 0;
    }
}

void ns_gpu_add_stopwatch(ns_gpu *gpu)
{
    gpu->stopwatch = NS_NEW(struct ns_gpu_stopwatch, 1);
    for (int i = 0; i < MARKS; i++)
        NS_CUDA(cudaEventCreateWithFlags(&gpu->stopwatch->marks[i], cudaEventDefault));
    gpu->table.charge = charge;
    gpu->table.collect_charges = collect_charges;
}

void ns_gpu_drop_stopwatch(ns_gpu *gpu)
{
    for (int i = 0; i < MARKS; i++)
        NS_CUDA(cudaEventDestroy(gpu->stopwatch->marks[i]));
    free(gpu->stopwatch);
}
