#include "train/run.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/file.h"
#include "core/memory.h"

#define LOG_HEADER \
    "phase,epoch,step,loss,pair_term,validation_acc_y,validation_loss,rate,temperature\n"

static const char *const run_files[] = {NS_RUN_METRICS, NS_RUN_MODEL, NS_RUN_CHECKPOINT,
                                        NS_RUN_CONFIG};

/* A resumed run may differ in these. The first three make it longer or shorter. */
static const char *const harmless_keys[] = {"train.epochs",
                                            "train.max_steps",
                                            "train.patience",
                                            "train.checkpoint_steps",
                                            "train.micro_batch",
                                            "threads",
                                            "device",
                                            "egp.cache",
                                            "comm.timeout",
                                            NULL};
#define LENGTH_KEYS 3

char *ns_run_path(const char *folder, const char *file)
{
    return ns_format("%s/%s", folder, file);
}

static bool has_file(const ns_run *run, const char *file)
{
    char *path = ns_run_path(run->folder, file);
    bool exists = ns_exists(path);
    free(path);
    return exists;
}

static ns_status file_error(const ns_run *run, const char *file, const char *action, ns_error *err)
{
    return ns_fail(err, NS_FAILED, "%s/%s: cannot %s: %s", run->folder, file, action,
                   strerror(errno));
}

static ns_status remove_file(const ns_run *run, const char *file, ns_error *err)
{
    char *path = ns_run_path(run->folder, file);
    ns_status status =
        unlink(path) && errno != ENOENT ? file_error(run, file, "remove", err) : NS_OK;
    free(path);
    return status;
}

static ns_status open_output(const ns_run *run, const char *file, ns_output *output, ns_error *err)
{
    char *path = ns_run_path(run->folder, file);
    ns_status status = ns_output_open(output, path, err);
    free(path);
    return status;
}

static ns_status refuse_existing(const ns_run *run, ns_error *err)
{
    bool used = has_file(run, NS_RUN_LOG);
    for (int i = 0; i < NS_COUNT(run_files); i++)
        used |= has_file(run, run_files[i]);
    if (used)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: holds a run already; add --resume to continue it or --overwrite to "
                       "replace it, or choose another --out",
                       run->folder);
    return NS_OK;
}

/* The open log doubles as the folder's lock. File systems without locks go unguarded. */
static ns_status lock_folder(ns_run *run, ns_error *err)
{
    char *path = ns_run_path(run->folder, NS_RUN_LOG);
    run->log = fopen(path, "a");
    ns_status status = run->log ? NS_OK : file_error(run, NS_RUN_LOG, "write", err);
    free(path);
    if (run->log && flock(fileno(run->log), LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        return ns_fail(err, NS_BAD_INPUT, "%s: another job is writing this run", run->folder);
    return status;
}

static ns_status compare_configs(ns_run *run, const ns_config *config, ns_error *err)
{
    char *path = ns_run_path(run->folder, NS_RUN_CONFIG);
    ns_config *saved = ns_config_new_like(config);
    ns_status status = ns_config_read(saved, path, err);
    if (status == NS_OK)
        status = ns_config_complete(saved, err);
    if (status == NS_OK) {
        char *harmful = ns_config_differences(saved, config, harmless_keys);
        char *length = ns_config_differences(saved, config, harmless_keys + LENGTH_KEYS);
        if (harmful)
            status = ns_fail(err, NS_BAD_INPUT, "%s: cannot resume with other settings: %s", path,
                             harmful);
        run->finished = !length && has_file(run, NS_RUN_METRICS);
        free(harmful);
        free(length);
    }
    ns_config_free(saved);
    free(path);
    return status;
}

/* Takes the folder, and changes nothing in a run that may yet be refused. */
static ns_status claim(ns_run *run, const ns_config *config, ns_run_mode mode, ns_error *err)
{
    NS_TRY(ns_make_folder(run->folder, err));
    bool resumable = has_file(run, NS_RUN_CONFIG);
    if (mode == NS_RUN_NEW)
        NS_TRY(refuse_existing(run, err));
    if (mode == NS_RUN_RESUME && !resumable &&
        (has_file(run, NS_RUN_MODEL) || has_file(run, NS_RUN_CHECKPOINT)))
        return ns_fail(err, NS_BAD_INPUT, "%s: cannot resume: %s is missing", run->folder,
                       NS_RUN_CONFIG);
    NS_TRY(lock_folder(run, err));
    if (mode == NS_RUN_RESUME && resumable)
        NS_TRY(compare_configs(run, config, err));
    if (mode == NS_RUN_RESUME && !run->finished && has_file(run, NS_RUN_MODEL) &&
        !has_file(run, NS_RUN_CHECKPOINT))
        return ns_fail(err, NS_BAD_INPUT, "%s: cannot resume: %s is missing", run->folder,
                       NS_RUN_CHECKPOINT);
    return NS_OK;
}

static ns_status prepare(ns_run *run, const ns_config *config, ns_run_mode mode, ns_error *err)
{
    for (int i = 0; i < (mode == NS_RUN_OVERWRITE ? NS_COUNT(run_files) : 1); i++)
        NS_TRY(remove_file(run, run_files[i], err));
    ns_output output;
    NS_TRY(open_output(run, NS_RUN_CONFIG, &output, err));
    ns_config_write(config, output.stream);
    NS_TRY(ns_output_commit(&output, err));

    /* Lines written after the checkpoint will be written again. */
    off_t kept = NS_MIN(run->log_bytes, lseek(fileno(run->log), 0, SEEK_END));
    if (ftruncate(fileno(run->log), kept) ||
        (kept == 0 && (fputs(LOG_HEADER, run->log) < 0 || fflush(run->log))))
        return file_error(run, NS_RUN_LOG, "write", err);
    run->log_bytes = lseek(fileno(run->log), 0, SEEK_END);
    return NS_OK;
}

ns_status ns_run_open(ns_run *run, const ns_context *context, const ns_config *config,
                      const char *folder, ns_run_mode mode, ns_error *err)
{
    ns_comm *host = context->host;
    char *path = ns_run_path(folder, NS_RUN_CHECKPOINT);
    *run = (ns_run){.context = context,
                    .folder = ns_format("%s", folder),
                    .checkpoint = ns_checkpoint_new(context, path)};
    free(path);
    NS_TRY(ns_comm_agree(host, host->rank == 0 ? claim(run, config, mode, err) : NS_OK, err));
    host->broadcast(host, &run->finished, sizeof run->finished, 0);
    if (run->finished)
        return NS_OK;
    if (mode == NS_RUN_RESUME)
        NS_TRY(ns_checkpoint_load(run->checkpoint, err));
    ns_checkpoint_track(run->checkpoint, "run", "log_bytes", NS_ON_HOST, NS_I64, 1,
                        &run->log_bytes);
    return ns_comm_agree(host, host->rank == 0 ? prepare(run, config, mode, err) : NS_OK, err);
}

void ns_run_open_scratch(ns_run *run, const ns_context *context)
{
    *run = (ns_run){.context = context, .checkpoint = ns_checkpoint_new(context, NULL)};
}

void ns_run_close(ns_run *run)
{
    if (run->log)
        fclose(run->log);
    ns_checkpoint_free(run->checkpoint);
    free(run->folder);
    *run = (ns_run){0};
}

static ns_status append_record(ns_run *run, const ns_log_record *r, ns_error *err)
{
    const double values[] = {r->loss, r->pair_term,  r->validation_accuracy, r->validation_loss,
                             r->rate, r->temperature};
    fprintf(run->log, "%s,%" PRId64 ",%" PRId64, r->phase, r->epoch, r->step);
    for (int i = 0; i < NS_COUNT(values); i++) {
        fputc(',', run->log);
        if (!isnan(values[i]))
            fprintf(run->log, "%.6g", values[i]);
    }
    if (fputc('\n', run->log) < 0 || fflush(run->log))
        return file_error(run, NS_RUN_LOG, "write", err);
    run->log_bytes = lseek(fileno(run->log), 0, SEEK_END);
    return NS_OK;
}

ns_status ns_run_log(ns_run *run, const ns_log_record *record, ns_error *err)
{
    return ns_comm_agree(run->context->host, run->log ? append_record(run, record, err) : NS_OK,
                         err);
}

static ns_status write_metrics(const ns_run *run, const char *metrics, ns_error *err)
{
    ns_output output;
    NS_TRY(open_output(run, NS_RUN_METRICS, &output, err));
    fputs(metrics, output.stream);
    return ns_output_commit(&output, err);
}

ns_status ns_run_finish(ns_run *run, const char *metrics, ns_error *err)
{
    return ns_comm_agree(run->context->host, run->log ? write_metrics(run, metrics, err) : NS_OK,
                         err);
}
