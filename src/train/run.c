#include "train/run.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "core/log.h"
#include "core/memory.h"
#include "train/pause.h"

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
    NS_TRY(ns_folder_check_ownership(folder, err));
    if (request->mode == NS_RUN_NEW && ns_folder_is_used(folder))
        return refuse_used(folder, err);
    NS_TRY(ns_folder_lock(folder, &run->log, err));
    /* Another job may have come and gone while this one waited for the lock. */
    if (request->mode == NS_RUN_NEW && ns_folder_has(folder, NS_RUN_CONFIG))
        return refuse_used(folder, err);
    if (request->mode != NS_RUN_RESUME)
        return NS_OK;
    NS_TRY(ns_resume_check_settings(&run->resumption, folder, request->config, err));
    return ns_resume_check_data(&run->resumption, folder, request->data, err);
}

/* Lines written after the checkpoint will be written again. */
static ns_status rewind_log(ns_run *run, ns_error *err)
{
    off_t kept = NS_MIN(run->log_bytes, lseek(fileno(run->log), 0, SEEK_END));
    if (ftruncate(fileno(run->log), kept))
        return log_error(run, err);
    const char *regulariser = run->request.columns.regulariser;
    if (kept == 0)
        fprintf(run->log, NS_LOG_HEADER "%s%svalidation_%s,validation_loss,rate,temperature\n",
                regulariser ? regulariser : "", regulariser ? "," : "", run->request.columns.score);
    if (fflush(run->log))
        return log_error(run, err);
    run->log_bytes = lseek(fileno(run->log), 0, SEEK_END);
    return NS_OK;
}

static ns_status write_held_lines(ns_run *run, ns_error *err)
{
    if (!run->held_lines.stream)
        return NS_OK;
    char *lines = ns_text_end(&run->held_lines);
    run->held_lines = (ns_text_builder){0};
    bool failed = fputs(lines, run->log) < 0 || fflush(run->log);
    free(lines);
    run->log_bytes = lseek(fileno(run->log), 0, SEEK_END);
    return failed ? log_error(run, err) : NS_OK;
}

static ns_status write_records(const ns_run_request *request, ns_error *err)
{
    NS_TRY(ns_folder_write_config(request->folder, request->config, err));
    return ns_provenance_write(request->folder, request->config, request->data, request->earlier,
                               err);
}

static ns_status begin(ns_run *run, ns_error *err)
{
    const char *folder = run->request.folder;
    ns_folder_clean_up(folder);
    if (ns_folder_set_aside(folder, run->request.mode == NS_RUN_OVERWRITE, err) != NS_OK)
        return ns_fail(err, NS_FAILED, "%s; the last checkpoint is intact", err->message);
    NS_TRY(write_records(&run->request, err));
    NS_TRY(ns_folder_remove(folder, NS_RUN_FAILURE, err));
    NS_TRY(ns_folder_remove(folder, NS_RUN_DROP_NOTE, err));
    /* A run that starts afresh writes its log again. */
    if (!ns_folder_has_checkpoint(folder))
        NS_TRY(ns_folder_remove(folder, NS_RUN_PAUSE_NOTE, err));
    NS_TRY(rewind_log(run, err));
    NS_TRY(write_held_lines(run, err));
    return ns_tensorboard_begin(run->tensorboard, err);
}

ns_status ns_run_begin(ns_run *run, ns_error *err)
{
    if (run->begun || !run->request.folder)
        return NS_OK;
    NS_TRY(ns_comm_agree(run->context->host, run->log ? begin(run, err) : NS_OK, err));
    run->begun = true;
    return NS_OK;
}

/* Whether beginning would cost what the folder holds, or change the settings that made it. */
static bool has_much_to_lose(const ns_run *run)
{
    const char *folder = run->request.folder;
    return run->request.mode == NS_RUN_OVERWRITE
               ? ns_folder_holds_work(folder)
               : run->resumption.new_limits || ns_folder_has(folder, NS_RUN_MODEL);
}

ns_status ns_run_open(ns_run *run, const ns_context *context, const ns_run_request *request,
                      ns_error *err)
{
    ns_comm *host = context->host;
    *run = (ns_run){.context = context,
                    .request = *request,
                    .checkpoint = ns_checkpoint_new(context, request->folder),
                    .fingerprint = request->data->training};
    NS_TRY(ns_comm_agree(host, host->rank == 0 ? claim(run, err) : NS_OK, err));
    host->broadcast(host, &run->resumption, sizeof run->resumption, 0);
    if (run->resumption.finished)
        return ns_comm_agree(
            host, run->log && run->resumption.moved ? write_records(request, err) : NS_OK, err);
    if (request->mode == NS_RUN_RESUME)
        NS_TRY(ns_checkpoint_load(run->checkpoint, err));
    ns_checkpoint_track(run->checkpoint, "run", "log_bytes", NS_ON_HOST, NS_I64, 1,
                        &run->log_bytes);
    ns_checkpoint_track(run->checkpoint, "run", "fingerprint", NS_ON_HOST, NS_I64, 1,
                        &run->fingerprint);
    ns_status same_data =
        run->fingerprint == request->data->training
            ? NS_OK
            : ns_fail(err, NS_BAD_INPUT,
                      "%s: cannot resume: the data has changed since the checkpoint was written",
                      request->folder);
    NS_TRY(ns_comm_agree(host, same_data, err));
    if (run->log)
        run->tensorboard = ns_tensorboard_new(request->folder, request->columns.side_phases);
    bool waits = run->log && has_much_to_lose(run);
    if (waits)
        ns_text_begin(&run->held_lines);
    host->broadcast(host, &waits, sizeof waits, 0);
    return waits ? NS_OK : ns_run_begin(run, err);
}

ns_status ns_run_check_limits(const ns_run *run, int64_t step, int64_t last_step, ns_error *err)
{
    const ns_resumption *r = &run->resumption;
    if (!r->new_limits || step < last_step || (step == last_step && !r->needs_steps))
        return NS_OK;
    return ns_fail(err, NS_BAD_INPUT,
                   "%s: cannot resume with %s: it has reached step %" PRId64
                   ", and they end at step %" PRId64
                   "; raise train.epochs to train on, or train it again with --overwrite",
                   run->request.folder, r->limits.message, step, last_step);
}

ns_status ns_run_finish(ns_run *run, const char *metrics, ns_error *err)
{
    NS_TRY(ns_comm_agree(run->context->host,
                         run->log ? ns_tensorboard_finish(run->tensorboard, metrics, err) : NS_OK,
                         err));
    NS_TRY(ns_run_write(run, NS_RUN_METRICS, metrics, err));
    if (run->log)
        ns_folder_drop_replaced(run->request.folder);
    return NS_OK;
}

ns_status ns_run_pause(ns_run *run, ns_error *err)
{
    int epoch = run->request.pause_epoch;
    NS_TRY(ns_comm_agree(run->context->host,
                         run->log ? ns_note_pause(run->request.folder, epoch, err) : NS_OK, err));
    run->paused = true;
    return ns_fail(err, NS_STOPPED, NS_PAUSED_MARK "%d, with a checkpoint", epoch);
}

void ns_run_open_scratch(ns_run *run, const ns_context *context)
{
    *run = (ns_run){.context = context,
                    .request.columns.score = "score",
                    .checkpoint = ns_checkpoint_new(context, NULL)};
}

void ns_run_note_attempt(const ns_run *run, double seconds, ns_status status, const ns_error *err)
{
    if (!run->begun || !run->log)
        return;
    char *path = ns_run_path(run->request.folder, NS_RUN_ATTEMPTS);
    char *line = ns_attempt_json(run->context, &run->usage, run->resumption.limits.message, seconds,
                                 status, err);
    run->context->host->sent_bytes = 0;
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
    ns_tensorboard_free(run->tensorboard);
    if (run->log)
        fclose(run->log);
    if (run->held_lines.stream)
        free(ns_text_end(&run->held_lines));
    ns_checkpoint_free(run->checkpoint);
    *run = (ns_run){0};
}

static void append_field(FILE *log, double value)
{
    fputc(',', log);
    if (!isnan(value))
        fprintf(log, "%.6g", value);
}

static char *format_line(const ns_run *run, const ns_log_record *r)
{
    ns_text_builder line;
    FILE *log = ns_text_begin(&line);
    fprintf(log, "%s,%" PRId64 ",%" PRId64, r->phase, r->epoch, r->step);
    append_field(log, r->loss);
    if (run->request.columns.regulariser)
        append_field(log, r->regulariser);
    append_field(log, r->validation_accuracy);
    append_field(log, r->validation_loss);
    append_field(log, r->lr);
    append_field(log, r->temperature);
    fputc('\n', log);
    return ns_text_end(&line);
}

static ns_status append_line(ns_run *run, const char *line, ns_error *err)
{
    FILE *log = run->begun ? run->log : run->held_lines.stream;
    if (fputs(line, log) < 0 || fflush(log))
        return log_error(run, err);
    if (run->begun)
        run->log_bytes = lseek(fileno(run->log), 0, SEEK_END);
    return ns_tensorboard_log(run->tensorboard, line, err);
}

ns_status ns_run_log(ns_run *run, const ns_log_record *record, ns_error *err)
{
    char *line = run->log ? format_line(run, record) : NULL;
    ns_status status = line ? append_line(run, line, err) : NS_OK;
    free(line);
    return ns_comm_agree(run->context->host, status, err);
}

ns_status ns_run_write(ns_run *run, const char *file, const char *text, ns_error *err)
{
    return ns_comm_agree(run->context->host,
                         run->log ? ns_folder_write(run->request.folder, file, text, err) : NS_OK,
                         err);
}
