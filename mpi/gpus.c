#include "mpi/gpus.h"

#include <dlfcn.h>

#include "comm/plugin.h"
#include "core/file.h"
#include "core/memory.h"
#include "core/plugin_path.h"
#include "core/random.h"
#include "core/text.h"

typedef struct {
    char bus_id[NS_BUS_ID_SIZE]; /* "" without a GPU */
    int visible, local_size;
    uint64_t numbers; /* a hash of CUDA_VISIBLE_DEVICES */
    char why_none[256];
} claim;

static void pass_fatal(const char *message)
{
    ns_fatal("%s", message);
}

static void pass_line(const char *line, void *data NS_UNUSED)
{
    ns_log("%s", line);
}

static void pass_library(const ns_library *library)
{
    ns_note_library(library->name, "%s", library->version);
}

static const ns_plugin *open_plugin(const char *path, ns_error *why)
{
    if (!ns_exists(path))
        return ns_fail(why, NULL, "%s is missing; make builds it where it finds nvcc", path);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL); /* never closed: CUDA has exit handlers */
    const ns_plugin *plugin = library ? dlsym(library, NS_PLUGIN_SYMBOL) : NULL;
    if (!plugin)
        return ns_fail(why, NULL, "the CUDA plug-in does not load: %s", dlerror());
    if (plugin->layout != NS_PLUGIN_LAYOUT)
        return ns_fail(why, NULL, "%s belongs to another version of nesy", path);
    plugin->attach(&(ns_plugin_loader){pass_fatal, {pass_line, NULL}, pass_library});
    return plugin;
}

static const ns_plugin *find_plugin(ns_error *why)
{
    const char *named = getenv("NESY_CUDA_PLUGIN");
    if (named && *named)
        return open_plugin(named, why);
    /* NVIDIA's libraries take seconds and 200 MB to load, so look for the driver first. */
    if (!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL))
        return ns_fail(why, NULL, "no NVIDIA driver");
    char *path = ns_plugin_path(NS_PLUGIN_FILE);
    const ns_plugin *plugin = open_plugin(path, why);
    free(path);
    return plugin;
}

/* Every rank sees all claims, so all reach the same verdict. */
static ns_status judge_claims(const claim *claims, const ns_host_name *hosts, int ranks,
                              ns_error *err)
{
    for (int rank = 1; rank < ranks; rank++) {
        if ((claims[rank].visible > 0) != (claims[0].visible > 0)) {
            int with = claims[0].visible > 0 ? 0 : rank, without = rank - with;
            return ns_fail(
                err, NS_BAD_INPUT,
                "rank %d on %s has a GPU, but rank %d on %s has none (%s); request GPUs on "
                "every node (--gpus-per-node), or --set device=cpu",
                with, hosts[with].text, without, hosts[without].text, claims[without].why_none);
        }
    }
    for (int rank = 1; claims[0].visible > 0 && rank < ranks; rank++) {
        const claim *own = &claims[rank];
        for (int other = 0; other < rank; other++) {
            if (strcmp(own->bus_id, claims[other].bus_id) == 0 &&
                strcmp(hosts[rank].text, hosts[other].text) == 0)
                return ns_fail(
                    err, NS_BAD_INPUT,
                    "ranks %d and %d on %s would share GPU %s: the host runs %s, and rank %d "
                    "sees %s; start one rank a GPU (--ntasks-per-node equal to "
                    "--gpus-per-node), or --set device=cpu",
                    other, rank, hosts[rank].text, own->bus_id,
                    ns_plural(own->local_size, "rank").text, rank,
                    ns_plural(own->visible, "GPU").text);
        }
    }
    return NS_OK;
}

typedef enum { PEERS_VISIBLE, PEERS_MASKED, PEERS_FENCED_OFF } peers;

/* Behind a cgroup each task numbers its GPUs from 0, so equal numbers then name different ones. */
static peers judge_peers(const claim *claims, const ns_host_name *hosts, int ranks)
{
    peers worst = PEERS_VISIBLE;
    for (int rank = 1; rank < ranks; rank++) {
        const claim *own = &claims[rank];
        for (int other = 0; own->visible < own->local_size && other < rank; other++) {
            if (strcmp(hosts[rank].text, hosts[other].text) != 0)
                continue;
            if (own->numbers == claims[other].numbers)
                return PEERS_FENCED_OFF;
            worst = PEERS_MASKED;
        }
    }
    return worst;
}

/* NCCL reaches a peer that only CUDA_VISIBLE_DEVICES hides. For one behind a cgroup it still
 * chooses direct copies, and fails with "invalid device ordinal". */
static void mind_hidden_peers(peers found)
{
    const char *mend = "request --gpus-per-node in place of --gpus-per-task, and --gpu-bind=none";
    if (found == PEERS_MASKED && getenv("SLURM_STEP_ID"))
        ns_log("warning: the ranks of a node do not see each other's GPUs; if NCCL fails or is "
               "slow, %s",
               mend);
    if (found != PEERS_FENCED_OFF)
        return;
    setenv("NCCL_P2P_DISABLE", "1", false);
    ns_log(
        "warning: the ranks of a node are fenced off from each other's GPUs, so NCCL cannot copy "
        "between them directly (NCCL_P2P_DISABLE is %.20s); %s",
        getenv("NCCL_P2P_DISABLE"), mend);
}

typedef struct {
    int ordinal; /* −1 for none */
    peers others;
} choice;

static ns_status choose_gpu(ns_comm *host, const ns_plugin *plugin, choice *chosen, ns_error *err)
{
    int visible = plugin ? plugin->count(err) : 0;
    /* A rank that was bound to one GPU sees it as number 0; otherwise the host's ranks count off.
     */
    int place = host->job.local_size > 0 ? host->job.local_rank : host->local_rank;
    int ordinal = visible > 0 ? place % visible : 0;
    if (visible > 0 && !plugin->is_usable(ordinal, err))
        visible = 0;
    claim *claims = NS_NEW(claim, host->size), *own = &claims[host->rank];
    const char *numbers = getenv("CUDA_VISIBLE_DEVICES");
    *own = (claim){.visible = visible,
                   .local_size = host->local_size,
                   .numbers = numbers ? ns_hash(0, numbers, strlen(numbers)) : 0};
    if (visible > 0)
        plugin->bus_id(ordinal, own->bus_id);
    else
        snprintf(own->why_none, sizeof own->why_none, "%.255s", err->message);
    host->all_gather(host, claims, sizeof *claims);
    ns_status status = judge_claims(claims, host->hosts, host->size, err);
    *chosen = (choice){visible > 0 ? ordinal : -1, judge_peers(claims, host->hosts, host->size)};
    free(claims);
    return status;
}

ns_status ns_check_gpu_claims(ns_comm *host, ns_error *err)
{
    return choose_gpu(host, find_plugin(err), &(choice){0}, err);
}

ns_status ns_claim_gpus(ns_context *context, int threads, bool always_nccl, ns_error *err)
{
    ns_comm *host = context->host;
    const ns_plugin *plugin = find_plugin(err);
    choice chosen;
    ns_status status = choose_gpu(host, plugin, &chosen, err);
    if (status == NS_OK && chosen.ordinal >= 0) {
        mind_hidden_peers(chosen.others);
        context->backend = plugin->open(chosen.ordinal, threads);
        context->device = host->size > 1 || always_nccl ? plugin->connect(context->backend, host)
                                                        : ns_comm_solo();
    }
    return status;
}
