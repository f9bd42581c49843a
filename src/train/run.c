#include "train/run.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "core/log.h"
#include "core/memory.h"

static ns_status log_error(const ns_run *run, ns_error *err)
{
    return ns_fail(err, NS_FAILED, "%s/%s: cannot write: %s", run->request.folder, NS_RUN_LOG,
                   strerror(errno));
}

static ns_status refuse_used(const char *folder, ns_error *err)
{
    return ns_fail(err, NS_BAD_INPUT,
                   "%s: holds a run already; add --resume to continue it or --overwrite to "
                   "replace it, or choose another --out",
                   folder);
}

/* Takes the folder, and changes nothing in a run that may yet be refused. */
static ns_status claim(ns_run *run, ns_error *err)
{
    const ns_run_request *request = &run->request;
    const char *folder = request->folder;
    if (request->mode == NS_RUN_NEW && ns_folder_is_used(folder))
        return refuse_used(folder, err);
    NS_TRY(ns_folder_lock(folder, &run->log, err));
    /* Another job may have come and gone while this one waited for the lock. */
    if (request->mode == NS_RUN_NEW && ns_folder_has(folder, NS_RUN_CONFIG))
        return refuse_used(folder, err);
    return request->mode == NS_RUN_RESUME
               ? ns_folder_admits(folder, request->config, &run->finished, err)
               : NS_OK;
}

/* Lines written after the checkpoint will be written again. */
static ns_status rewind_log(ns_run *run, ns_error *err)
{
    off_t kept = NS_MIN(run->log_bytes, lseek(fileno(run->log), 0, SEEK_END));
    if (ftruncate(fileno(run->log), kept))
        return log_error(run, err);
    if (kept == 0)
        fprintf(run->log,
                "phase,epoch,step,loss,%svalidation_%s,validation_loss,rate,temperature\n",
                run->request.pair_term ? "pair_term," : "", run->request.score);
    if (fflush(run->log))
        return log_error(run, err);
    run->log_bytes = lseek(fileno(run->log), 0, SEEK_END);
    return NS_OK;
}

/* Nothing is removed before the disk has shown room for the config. */
static ns_status begin(ns_run *run, ns_error *err)
{
    const char *folder = run->request.folder;
    ns_folder_clean_up(folder);
    if (run->request.mode == NS_RUN_OVERWRITE)
        NS_TRY(ns_folder_empty(folder, err));
    ns_output output;
    NS_TRY(ns_folder_open_output(folder, NS_RUN_CONFIG, &output, err));
    ns_config_write(run->request.config, output.stream);
    NS_TRY(ns_output_sync(&output, err));
    ns_status removed = ns_folder_remove(folder, NS_RUN_METRICS, err);
    NS_TRY(ns_output_commit(&output, err));
    NS_TRY(removed);
    NS_TRY(ns_folder_remove(folder, NS_RUN_FAILURE, err));
    run->begun = true;
    return rewind_log(run, err);
}

ns_status ns_run_open(ns_run *run, const ns_context *context, const ns_run_request *request,
                      ns_error *err)
{
    ns_comm *host = context->host;
    *run = (ns_run){.context = context,
                    .request = *request,
                    .checkpoint = ns_checkpoint_new(context, request->folder),
                    .fingerprint = request->fingerprint};
    NS_TRY(ns_comm_agree(host, host->rank == 0 ? claim(run, err) : NS_OK, err));
    host->broadcast(host, &run->finished, sizeof run->finished, 0);
    if (run->finished)
        return NS_OK;
    if (request->mode == NS_RUN_RESUME)
        NS_TRY(ns_checkpoint_load(run->checkpoint, err));
    ns_checkpoint_track(run->checkpoint, "run", "log_bytes", NS_ON_HOST, NS_I64, 1,
                        &run->log_bytes);
    ns_checkpoint_track(run->checkpoint, "run", "fingerprint", NS_ON_HOST, NS_I64, 1,
                        &run->fingerprint);
    ns_status same_data =
        run->fingerprint == request->fingerprint
            ? NS_OK
            : ns_fail(err, NS_BAD_INPUT,
                      "%s: cannot resume: the data has changed since the checkpoint was written",
                      request->folder);
    NS_TRY(ns_comm_agree(host, same_data, err));
    return ns_comm_agree(host, host->rank == 0 ? begin(run, err) : NS_OK, err);
}

void ns_run_open_scratch(ns_run *run, const ns_context *context)
{
    *run = (ns_run){.context = context,
                    .request.score = "score",
                    .checkpoint = ns_checkpoint_new(context, NULL)};
}

void ns_run_note_attempt(const ns_run *run, double seconds, ns_status status, const ns_error *err)
{
    if (!run->begun)
        return;
    char *path = ns_run_path(run->request.folder, NS_RUN_ATTEMPTS);
    char *line = ns_attempt_json(run->context, &run->usage, seconds, status, err);
    FILE *file = fopen(path, "a");
    if (file)
        fprintf(file, "%s\n", line);
    if ((!file || fclose(file)) && status != NS_FAILED)
        ns_log("warning: %s: cannot write: %s", path, strerror(errno));
    free(line);
    free(path);
}

void ns_run_close(ns_run *run)
{
    if (run->log)
        fclose(run->log);
    ns_checkpoint_free(run->checkpoint);
    *run = (ns_run){0};
}

static void append_field(FILE *log, double value)
{
    fputc(',', log);
    if (!isnan(value))
        fprintf(log, "%.6g", value);
}

static ns_status append_record(ns_run *run, const ns_log_record *r, ns_error *err)
{
    fprintf(run->log, "%s,%" PRId64 ",%" PRId64, r->phase, r->epoch, r->step);
    append_field(run->log, r->loss);
    if (run->request.pair_term)
        append_field(run->log, r->pair_term);
    append_field(run->log, r->validation_accuracy);
    append_field(run->log, r->validation_loss);
    append_field(run->log, r->rate);
    append_field(run->log, r->temperature);
    if (fputc('\n', run->log) < 0 || fflush(run->log))
        return log_error(run, err);
    run->log_bytes = lseek(fileno(run->log), 0, SEEK_END);
    return NS_OK;
}

ns_status ns_run_log(ns_run *run, const ns_log_record *record, ns_error *err)
{
    return ns_comm_agree(run->context->host, run->log ? append_record(run, record, err) : NS_OK,
                         err);
}

ns_status ns_run_write(ns_run *run, const char *file, const char *text, ns_error *err)
{
    return ns_comm_agree(run->context->host,
                         run->log ? ns_folder_write(run->request.folder, file, text, err) : NS_OK,
                         err);
}
