#include "train/usage.h"

#include <libconfig.h>
#include <time.h>
#include <yajl/yajl_version.h>
#include <zlib.h>

#include "core/memory.h"
#include "core/version.h"

static void add_traffic(ns_traffic *sum, const ns_traffic *part)
{
    sum->calls += part->calls;
    sum->payload_bytes += part->payload_bytes;
    sum->sent_bytes += part->sent_bytes;
}

void ns_usage_add(ns_usage *sum, const ns_usage *part)
{
    sum->steps += part->steps;
    for (int timer = 0; timer < NS_TIMERS; timer++)
        sum->seconds[timer] += part->seconds[timer];
    sum->validation_seconds += part->validation_seconds;
    sum->checkpoint_seconds += part->checkpoint_seconds;
    add_traffic(&sum->reduced, &part->reduced);
    add_traffic(&sum->exchanged, &part->exchanged);
}

static ns_json *start_with_machine(const ns_context *context, bool indented)
{
    ns_json *json = ns_json_new(indented);
    ns_json_int(json, "format_version", NS_JSON_VERSION);
    ns_json_int(json, "ranks", context->host->size);
    ns_json_int(json, "threads", context->backend->threads);
    ns_json_text(json, "device", context->backend->name);
    ns_json_text(json, "device_detail", context->backend->description);
    return json;
}

ns_json *ns_json_for(const ns_context *context)
{
    return start_with_machine(context, true);
}

void ns_json_times(ns_json *json, const ns_usage *usage)
{
    ns_json_int(json, "steps", usage->steps);
    ns_json_real(json, "data_s", usage->seconds[NS_TIME_DATA]);
    ns_json_real(json, "compute_s", usage->seconds[NS_TIME_COMPUTE]);
    ns_json_real(json, "all_reduce_s", usage->seconds[NS_TIME_ALL_REDUCE]);
    ns_json_real(json, "exchange_s", usage->seconds[NS_TIME_EXCHANGE]);
    ns_json_real(json, "validation_s", usage->validation_seconds);
    ns_json_real(json, "checkpoint_s", usage->checkpoint_seconds);
}

static void write_traffic(ns_json *json, const char *name, const ns_traffic *traffic)
{
    ns_json_object(json, name);
    ns_json_int(json, "calls", traffic->calls);
    ns_json_int(json, "payload_bytes", traffic->payload_bytes);
    ns_json_int(json, "sent_bytes", traffic->sent_bytes);
    ns_json_end_object(json);
}

void ns_json_traffic(ns_json *json, const ns_usage *usage)
{
    ns_json_object(json, "traffic");
    write_traffic(json, "all_reduce", &usage->reduced);
    write_traffic(json, "exchange", &usage->exchanged);
    ns_json_end_object(json);
}

static void write_hosts(ns_json *json, const ns_comm *world)
{
    ns_json_array(json, "hosts");
    for (int rank = 0; rank < world->size; rank++) {
        int first = 0;
        while (strcmp(world->hosts[first].text, world->hosts[rank].text) != 0)
            first++;
        if (first == rank)
            ns_json_text(json, NULL, world->hosts[rank].text);
    }
    ns_json_end_array(json);
}

void ns_json_environment(ns_json *json, const ns_context *context)
{
    ns_note_library("libconfig", "%d.%d.%d", LIBCONFIG_VER_MAJOR, LIBCONFIG_VER_MINOR,
                    LIBCONFIG_VER_REVISION);
    int yajl = yajl_version();
    ns_note_library("yajl", "%d.%d.%d", yajl / 10000, yajl / 100 % 100, yajl % 100);
    ns_note_library("zlib", "%s", zlibVersion());

    ns_json_object(json, "environment");
    ns_json_text(json, "commit", ns_commit);
    ns_json_text(json, "compiler", __VERSION__);
    write_hosts(json, context->host);
    ns_json_bool(json, "oversubscribed", context->oversubscribed);
    const char *job = getenv("SLURM_JOB_ID");
    if (job)
        ns_json_text(json, "slurm_job", job);
    ns_json_object(json, "libraries");
    for (int i = 0; ns_library_at(i); i++)
        ns_json_text(json, ns_library_at(i)->name, ns_library_at(i)->version);
    ns_json_end_object(json);
    ns_json_end_object(json);
}

char *ns_attempt_json(const ns_context *context, const ns_usage *usage, const char *new_limits,
                      double seconds, ns_status status, const ns_error *err)
{
    ns_json *json = start_with_machine(context, false);
    char ended[32];
    struct tm utc;
    strftime(ended, sizeof ended, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &utc));
    ns_json_text(json, "ended", ended);
    ns_json_int(json, "exit_status", status);
    if (status != NS_OK)
        ns_json_text(json, "message", err->message);
    if (*new_limits)
        ns_json_text(json, "new_limits", new_limits);
    ns_json_object(json, "timing");
    ns_json_real(json, "total_s", seconds);
    ns_json_times(json, usage);
    ns_json_end_object(json);
    ns_json_traffic(json, usage);
    ns_json_int(json, "mpi_sent_bytes", context->host->sent_bytes);
    ns_json_environment(json, context);
    return ns_json_finish(json);
}
