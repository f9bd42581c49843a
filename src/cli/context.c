/* Chooses a rank's device and threads. */
#include <omp.h>
#include <sched.h>
#include <unistd.h>

#include "cli/command.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/text.h"
#include "cpu/cpu.h"

typedef struct {
    char host[64];
    cpu_set_t cores;
} placement;

/* The cores that this rank may run on, divided among the ranks that may run on them too. */
static int own_cores(ns_comm *world)
{
    placement *all = NS_NEW(placement, world->size), *own = &all[world->rank];
    gethostname(own->host, sizeof own->host - 1);
    sched_getaffinity(0, sizeof own->cores, &own->cores);
    world->all_gather(world, all, sizeof *all);
    int sharing = 0;
    for (const placement *other = all; other < all + world->size; other++) {
        cpu_set_t common;
        CPU_AND(&common, &own->cores, &other->cores);
        sharing += strcmp(own->host, other->host) == 0 && CPU_COUNT(&common) > 0;
    }
    free(all);
    /* OpenMP's count, since OMP_PROC_BIND narrows this thread's mask to one core. */
    return NS_MAX(1, omp_get_num_procs() / NS_MAX(1, sharing));
}

static int choose_threads(const ns_config *config, ns_comm *world)
{
    int cores = own_cores(world), wanted = (int)ns_config_int(config, "threads");
    const char *limit = getenv("OMP_NUM_THREADS");
    long most = limit ? strtol(limit, NULL, 10) : 0;
    return wanted > 0 ? wanted : most > 0 ? (int)NS_MIN(most, cores) : cores;
}

ns_status ns_context_open(ns_context *context, const ns_config *config, ns_comm *world,
                          ns_error *err)
{
    *context = (ns_context){.host = world, .device = world};
    if (strcmp(ns_config_text(config, "device"), "cuda") == 0)
        return ns_config_fail(config, "device", err, "this build has no CUDA back end; use cpu");
    context->backend = ns_cpu_open(choose_threads(config, world), NS_SIMD_BEST);
    return NS_OK;
}

void ns_context_announce(const ns_context *context)
{
    ns_log("%s on the CPU, %s each (%s)", ns_plural(context->host->size, "rank").text,
           ns_plural(context->backend->threads, "thread").text, context->backend->description);
    if (ns_cpu_blas_warning())
        ns_log("warning: %s", ns_cpu_blas_warning());
}

void ns_context_close(ns_context *context)
{
    if (context->backend)
        context->backend->close(context->backend);
    *context = (ns_context){0};
}
