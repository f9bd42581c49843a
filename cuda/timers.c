/* The back end's stopwatch: events in the stream, read long after they have passed. */
#include "core/memory.h"
#include "cuda/gpu.h"

/* More than the host can run ahead, so that reusing the oldest event does not wait. */
#define MARKS 2048

struct ns_gpu_timers {
    cudaEvent_t marks[MARKS];
    ns_timer timer_of[MARKS]; /* of the time from a mark to the next */
    int64_t made, counted;
    double seconds[NS_TIMERS];
};

static void count_oldest(ns_gpu *gpu)
{
    struct ns_gpu_timers *watch = gpu->timers;
    int64_t from = watch->counted % MARKS, to = ++watch->counted % MARKS;
    float milliseconds;
    ns_gpu_wait_for(gpu, watch->marks[to]);
    NS_CUDA(cudaEventElapsedTime(&milliseconds, watch->marks[from], watch->marks[to]));
    watch->seconds[watch->timer_of[from]] += 1e-3 * milliseconds;
}

static void timer_switch(ns_backend *backend, ns_timer timer)
{
    ns_gpu *gpu = (ns_gpu *)backend;
    struct ns_gpu_timers *watch = gpu->timers;
    if (watch->made - watch->counted == MARKS)
        count_oldest(gpu);
    int64_t at = watch->made++ % MARKS;
    watch->timer_of[at] = timer;
    NS_CUDA(cudaEventRecord(watch->marks[at], gpu->stream));
}

static void timer_collect(ns_backend *backend, double *seconds)
{
    ns_gpu *gpu = (ns_gpu *)backend;
    struct ns_gpu_timers *watch = gpu->timers;
    while (watch->counted + 1 < watch->made)
        count_oldest(gpu);
    for (int timer = 0; timer < NS_TIMERS; timer++) {
        seconds[timer] += watch->seconds[timer];
        watch->seconds[timer] = 0;
    }
}

void ns_gpu_add_timers(ns_gpu *gpu)
{
    gpu->timers = NS_NEW(struct ns_gpu_timers, 1);
    for (int i = 0; i < MARKS; i++)
        NS_CUDA(cudaEventCreateWithFlags(&gpu->timers->marks[i], cudaEventDefault));
    gpu->table.timer_switch = timer_switch;
    gpu->table.timer_collect = timer_collect;
}

void ns_gpu_drop_timers(ns_gpu *gpu)
{
    for (int i = 0; i < MARKS; i++)
        NS_CUDA(cudaEventDestroy(gpu->timers->marks[i]));
    free(gpu->timers);
}
