#include "api/context.h"

#include <omp.h>
#include <sched.h>
#include <unistd.h>

#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/text.h"
#include "cpu/cpu.h"
#include "mpi/gpus.h"
#include "train/settings.h"

typedef struct {
    char machine[sizeof(ns_host_name)];
    cpu_set_t cores;
} placement;

/* Containers and virtual nodes on one machine have names of their own, but share its cores. */
static void identify_machine(placement *own, const ns_comm *world)
{
    char *boot;
    size_t size;
    ns_read_file("/proc/sys/kernel/random/boot_id", sizeof own->machine, &boot, &size,
                 &(ns_error){""});
    snprintf(own->machine, sizeof own->machine, "%s", boot ? boot : world->hosts[world->rank].text);
    free(boot);
}

int ns_count_neighbours(ns_comm *world)
{
    placement *all = NS_NEW(placement, world->size), *own = &all[world->rank];
    identify_machine(own, world);
    sched_getaffinity(0, sizeof own->cores, &own->cores);
    world->all_gather(world, all, sizeof *all);
    int sharing = 0;
    for (const placement *other = all; other < all + world->size; other++) {
        cpu_set_t common;
        CPU_AND(&common, &own->cores, &other->cores);
        sharing += strcmp(own->machine, other->machine) == 0 && CPU_COUNT(&common) > 0;
    }
    free(all);
    return NS_MAX(1, sharing);
}

static int choose_threads(ns_context *context, int wanted)
{
    /* OpenMP's count, since OMP_PROC_BIND narrows this thread's mask to one core. */
    int cores = omp_get_num_procs(), neighbours = ns_count_neighbours(context->host);
    /* Unless counted, the job's other processes on this host are taken to be bound like this one.
     */
    ns_job_place job = context->host->job;
    if (context->host->neighbours > 0)
        neighbours = context->host->neighbours;
    else if (job.local_size > context->host->local_size)
        neighbours = NS_MAX(
            neighbours, (int)ns_ceil_div(job.local_size * cores, sysconf(_SC_NPROCESSORS_ONLN)));
    int share = NS_MAX(1, cores / neighbours);
    const char *limit = getenv("OMP_NUM_THREADS");
    long most = limit ? strtol(limit, NULL, 10) : 0;
    int threads = wanted > 0 ? wanted : most > 0 ? (int)NS_MIN(most, share) : share;
    int32_t crowded = threads * neighbours > cores;
    context->host->all_reduce(context->host, &crowded, 1, NS_I32);
    context->oversubscribed = crowded > 0;
    return threads;
}

/* Ranks compute alike, and capture their collectives together. So the least able one decides. */
static ns_status set_gpu_mode(const ns_context *context, const ns_config *config, ns_gpu_mode mode,
                              ns_error *err)
{
    ns_backend *backend = context->backend;
    ns_status status = NS_OK;
    if (backend->only_fp32 && mode.precision != NS_FP32)
        status = ns_config_fail(config, "gpu.precision", err,
                                "tf32 and bf16 need sm_80 or newer, but this is %.200s; use fp32",
                                backend->description);
    NS_TRY(ns_comm_agree(context->host, status, err));
    int32_t lacking[] = {backend->only_fp32, !mode.graphs};
    context->host->all_reduce(context->host, lacking, NS_COUNT(lacking), NS_I32);
    backend->only_fp32 = lacking[0] > 0;
    mode.graphs = lacking[1] == 0;
    ns_backend_set_mode(backend, mode);
    return NS_OK;
}

ns_status ns_context_open(ns_context *context, const ns_config *config, ns_comm *world,
                          ns_error *err)
{
    *context = (ns_context){.host = world, .device = world};
    ns_run_settings settings = ns_run_settings_from(config);
    world->timeout = settings.timeout;
    int threads = choose_threads(context, settings.threads);
    bool wants_gpu = settings.device != NS_DEVICE_CPU;
    if (wants_gpu)
        NS_TRY(ns_claim_gpus(context, threads, settings.always_nccl, err));
    if (context->backend)
        return set_gpu_mode(context, config, settings.gpu, err);
    if (settings.device == NS_DEVICE_CUDA)
        return ns_config_fail(config, "device", err, "cuda needs a GPU: %s", err->message);
    context->backend = ns_cpu_open(threads, NS_SIMD_BEST);
    char *description = context->backend->description;
    if (wants_gpu)
        snprintf(description + strlen(description),
                 sizeof context->backend->description - strlen(description), "; no GPU: %.400s",
                 err->message);
    return NS_OK;
}

void ns_context_announce(const ns_context *context)
{
    const ns_backend *backend = context->backend;
    bool on_cpu = strcmp(backend->name, "cpu") == 0;
    ns_log("%s %s, %s each (%s)", ns_plural(context->host->size, "rank").text,
           on_cpu ? "on the CPU" : "with a GPU", ns_plural(backend->threads, "thread").text,
           backend->description);
    if (on_cpu && ns_cpu_blas_warning())
        ns_log("warning: %s", ns_cpu_blas_warning());
}
