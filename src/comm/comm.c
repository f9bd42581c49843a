#include "comm/comm.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/log.h"
#include "core/memory.h"
#include "core/stop.h"

static void solo_reduce(ns_comm *comm NS_UNUSED, void *data NS_UNUSED, int64_t count NS_UNUSED,
                        ns_dtype type NS_UNUSED)
{
}

static void solo_gather(ns_comm *comm NS_UNUSED, void *data NS_UNUSED, size_t bytes NS_UNUSED)
{
}

static void solo_broadcast(ns_comm *comm NS_UNUSED, void *data NS_UNUSED, size_t bytes NS_UNUSED,
                           int root NS_UNUSED)
{
}

static void solo_abort(ns_comm *comm NS_UNUSED, int status)
{
    _Exit(status);
}

void ns_comm_nothing(ns_comm *comm NS_UNUSED)
{
}

ns_comm *ns_comm_solo(void)
{
    static ns_host_name host;
    static ns_comm solo = {.size = 1,
                           .local_size = 1,
                           .hosts = &host,
                           .all_reduce = solo_reduce,
                           .start_all_reduce = solo_reduce,
                           .join = ns_comm_nothing,
                           .all_gather = solo_gather,
                           .reduce_scatter = solo_reduce,
                           .broadcast = solo_broadcast,
                           .abort = solo_abort,
                           .close = ns_comm_nothing};
    if (!host.text[0])
        gethostname(host.text, sizeof host.text - 1);
    return &solo;
}

void ns_context_close(ns_context *context)
{
    if (context->device != context->host)
        context->device->close(context->device);
    if (context->backend)
        context->backend->close(context->backend);
    *context = (ns_context){0};
}

void ns_comm_abort(ns_comm *host, const char *message)
{
    ns_log_open(NS_LOG_SILENT);
    if (host->size > 1)
        fprintf(stderr, "nesy: %s (on rank %d, host %s)\n", message, host->rank,
                host->hosts[host->rank].text);
    else
        fprintf(stderr, "nesy: %s\n", message);
    host->abort(host, NS_FAILED);
}

char *ns_comm_broadcast_text(ns_comm *host, const char *text)
{
    size_t size = strlen(text) + 1;
    host->broadcast(host, &size, sizeof size, 0);
    char *first = host->rank == 0 ? ns_format("%s", text) : NS_NEW(char, (int64_t)size);
    host->broadcast(host, first, size, 0);
    return first;
}

ns_status ns_comm_agree(ns_comm *host, ns_status status, ns_error *err)
{
    int32_t *statuses = NS_NEW(int32_t, host->size);
    statuses[host->rank] = (int32_t)status;
    host->all_gather(host, statuses, sizeof *statuses);
    int first = 0;
    while (first < host->size && statuses[first] == NS_OK)
        first++;
    if (first < host->size) {
        host->broadcast(host, err->message, sizeof err->message, first);
        if (first > 0)
            ns_error_set(err, "%s (on rank %d)", err->message, first);
        status = (ns_status)statuses[first];
    }
    free(statuses);
    return status;
}

ns_status ns_comm_poll_stop(ns_comm *host, double budget_seconds, ns_error *err)
{
    int32_t ranks[NS_STOP_CAUSES] = {0};
    ranks[ns_stop_request(budget_seconds)] = 1;
    host->all_reduce(host, ranks, NS_STOP_CAUSES, NS_I32);
    for (int cause = NS_GO_ON + 1; cause < NS_STOP_CAUSES; cause++) {
        if (ranks[cause] > 0)
            return ns_fail(err, NS_STOPPED, "stopped by %s", ns_stop_cause_names[cause]);
    }
    return NS_OK;
}

void ns_count_all_reduce(ns_traffic *traffic, const ns_comm *comm, size_t bytes)
{
    traffic->calls++;
    traffic->payload_bytes += (int64_t)bytes;
    traffic->sent_bytes += 2 * (int64_t)bytes * (comm->size - 1) / comm->size;
}

void ns_count_all_gather(ns_traffic *traffic, const ns_comm *comm, size_t block_bytes)
{
    traffic->calls++;
    traffic->payload_bytes += (int64_t)block_bytes * comm->size;
    traffic->sent_bytes += (int64_t)block_bytes * (comm->size - 1);
}

ns_share ns_comm_share(const ns_comm *comm, int64_t rows)
{
    int64_t begin = ns_share_begin(rows, comm->rank, comm->size);
    return (ns_share){begin, ns_share_begin(rows, comm->rank + 1, comm->size) - begin};
}

void ns_comm_gather_shares(ns_comm *host, void *table, int64_t rows, size_t row_bytes)
{
    if (host->size > 1)
        host->gather_shares(host, table, rows, row_bytes);
}
