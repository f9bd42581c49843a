#include "train/folder.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/log.h"
#include "core/memory.h"
#include "train/edition.h"

/* A look by ns_folder_inspect, or a job that is just ending, holds the lock for a moment. */
#define LOCK_TRIES 10
#define LOCK_PAUSE_MICROSECONDS 100000

const char *const ns_run_state_names[NS_RUN_STATES] = {"not started", "running", "broken off",
                                                       "failed", "finished"};

/* Removed in this order, so that what a killed job leaves is a run at an earlier stage. */
static const char *const run_files[] = {
    NS_RUN_METRICS,       NS_RUN_FAILURE,  NS_RUN_CLUSTERS,   NS_RUN_QUESTIONS, NS_RUN_GALLERY,
    NS_RUN_GALLERY_INDEX, NS_RUN_TRACE,    NS_RUN_SYMBOLS,    NS_RUN_MODEL,     NS_RUN_INPUT,
    NS_RUN_VOCABULARY,    NS_RUN_PREVIOUS, NS_RUN_CHECKPOINT, NS_RUN_ATTEMPTS,  NS_RUN_CONFIG};

/* A resumed run may differ in these. The first LENGTH_KEYS give a finished run more to do; after a
 * move of the data, that is to compare it with the checkpoint's fingerprint. */
static const char *const harmless_keys[] = {"data.train",
                                            "data.validation",
                                            "data.test",
                                            "data.ood1_file",
                                            "data.ood2_file",
                                            "data.concept_labels",
                                            "train.init",
                                            "train.epochs",
                                            "train.max_steps",
                                            "train.patience",
                                            "train.max_seconds",
                                            "train.checkpoint_steps",
                                            "train.micro_batch",
                                            "name",
                                            "threads",
                                            "device",
                                            "gpu.graphs",
                                            "egp.cache",
                                            "data.cache",
                                            "comm.timeout",
                                            NULL};
#define LENGTH_KEYS 10

char *ns_run_path(const char *folder, const char *file)
{
    return ns_format("%s/%s", folder, file);
}

bool ns_folder_has(const char *folder, const char *file)
{
    char *path = ns_run_path(folder, file);
    bool exists = ns_exists(path);
    free(path);
    return exists;
}

static bool has_checkpoint(const char *folder)
{
    return ns_folder_has(folder, NS_RUN_CHECKPOINT) || ns_folder_has(folder, NS_RUN_PREVIOUS);
}

bool ns_folder_is_used(const char *folder)
{
    bool used = ns_folder_has(folder, NS_RUN_LOG);
    for (int i = 0; i < NS_COUNT(run_files); i++)
        used |= ns_folder_has(folder, run_files[i]);
    return used;
}

ns_status ns_folder_open_output(const char *folder, const char *file, ns_output *output,
                                ns_error *err)
{
    char *path = ns_run_path(folder, file);
    ns_status status = ns_output_open(output, path, err);
    free(path);
    return status;
}

ns_status ns_folder_write_bytes(const char *folder, const char *file, const void *bytes,
                                size_t size, ns_error *err)
{
    ns_output output;
    NS_TRY(ns_folder_open_output(folder, file, &output, err));
    fwrite(bytes, 1, size, output.stream);
    return ns_output_commit(&output, err);
}

ns_status ns_folder_write(const char *folder, const char *file, const char *text, ns_error *err)
{
    return ns_folder_write_bytes(folder, file, text, strlen(text), err);
}

ns_status ns_folder_remove(const char *folder, const char *file, ns_error *err)
{
    char *path = ns_run_path(folder, file);
    ns_status status = unlink(path) && errno != ENOENT
                           ? ns_fail(err, NS_FAILED, "%s: cannot remove: %s", path, strerror(errno))
                           : NS_OK;
    free(path);
    return status;
}

static FILE *open_log(const char *folder, const char *mode)
{
    char *path = ns_run_path(folder, NS_RUN_LOG);
    FILE *log = fopen(path, mode);
    free(path);
    return log;
}

ns_status ns_folder_lock(const char *folder, FILE **log, ns_error *err)
{
    *log = NULL;
    NS_TRY(ns_make_folder(folder, err));
    if ((*log = open_log(folder, "ae")) == NULL)
        return ns_fail(err, NS_FAILED, "%s/%s: cannot write: %s", folder, NS_RUN_LOG,
                       strerror(errno));
    for (int tries = 1; flock(fileno(*log), LOCK_EX | LOCK_NB); tries++) {
        if (errno != EWOULDBLOCK) {
            ns_log("warning: %s cannot be locked (%s), so start no second job on it", folder,
                   strerror(errno));
            break;
        }
        if (tries == LOCK_TRIES) {
            fclose(*log);
            *log = NULL;
            return ns_fail(err, NS_BAD_INPUT, "%s: " NS_ANOTHER_JOB, folder);
        }
        usleep(LOCK_PAUSE_MICROSECONDS);
    }
    return NS_OK;
}

static bool is_locked(const char *folder)
{
    FILE *log = open_log(folder, "re");
    bool locked = log && flock(fileno(log), LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
    if (log)
        fclose(log);
    return locked;
}

ns_status ns_folder_empty(const char *folder, ns_error *err)
{
    for (int i = 0; i < NS_COUNT(run_files); i++)
        NS_TRY(ns_folder_remove(folder, run_files[i], err));
    return NS_OK;
}

void ns_folder_clean_up(const char *folder)
{
    for (int i = 0; i < NS_COUNT(run_files); i++) {
        char *path = ns_run_path(folder, run_files[i]);
        ns_output_clean_up(path);
        free(path);
    }
}

ns_status ns_folder_read_config(ns_config **saved, const char *folder, const ns_config *like,
                                ns_error *err)
{
    char *path = ns_run_path(folder, NS_RUN_CONFIG);
    ns_status status = ns_config_read(*saved = ns_config_new_like(like), path, err);
    free(path);
    NS_TRY(status);
    ns_edition_apply(*saved);
    return ns_config_complete(*saved, err);
}

static ns_status compare_configs(const char *folder, const ns_config *config, bool *same_length,
                                 ns_error *err)
{
    char *path = ns_run_path(folder, NS_RUN_CONFIG);
    ns_config *saved;
    ns_status status = ns_folder_read_config(&saved, folder, config, err);
    if (status == NS_OK) {
        char *harmful = ns_config_differences(saved, config, harmless_keys);
        char *length = ns_config_differences(saved, config, harmless_keys + LENGTH_KEYS);
        if (harmful)
            status = ns_fail(err, NS_BAD_INPUT, "%s: cannot resume with other settings: %s", path,
                             harmful);
        *same_length = !length;
        free(harmful);
        free(length);
    }
    ns_config_free(saved);
    free(path);
    return status;
}

ns_status ns_folder_admits(const char *folder, const ns_config *config, bool *finished,
                           ns_error *err)
{
    *finished = false;
    bool has_metrics = ns_folder_has(folder, NS_RUN_METRICS), same_length = false;
    if (!has_metrics && !ns_folder_has(folder, NS_RUN_MODEL) && !has_checkpoint(folder))
        return NS_OK; /* there is nothing to lose */
    if (!ns_folder_has(folder, NS_RUN_CONFIG))
        return ns_fail(err, NS_BAD_INPUT, "%s: cannot resume: %s is missing", folder,
                       NS_RUN_CONFIG);
    NS_TRY(compare_configs(folder, config, &same_length, err));
    *finished = has_metrics && same_length;
    if (!*finished && !has_checkpoint(folder))
        return ns_fail(err, NS_BAD_INPUT, "%s: cannot resume: %s is missing", folder,
                       NS_RUN_CHECKPOINT);
    return NS_OK;
}

static bool read_failure(const char *folder, ns_error *why)
{
    char *path = ns_run_path(folder, NS_RUN_FAILURE), *text;
    size_t size;
    bool failed = ns_read_file(path, sizeof why->message, &text, &size, why) == NS_OK;
    ns_error_set(why, "%.*s", failed ? (int)strcspn(text, "\n") : 0, failed ? text : "");
    free(text);
    free(path);
    return failed;
}

ns_run_state ns_folder_inspect(const char *folder, const ns_config *config, ns_error *why)
{
    bool finished;
    why->message[0] = '\0';
    if (is_locked(folder))
        return NS_RUN_RUNNING;
    if (ns_folder_admits(folder, config, &finished, why) != NS_OK)
        return NS_RUN_FAILED;
    return finished                    ? NS_RUN_FINISHED
           : read_failure(folder, why) ? NS_RUN_FAILED
           : ns_folder_is_used(folder) ? NS_RUN_BROKEN_OFF
                                       : NS_RUN_NOT_STARTED;
}

/* If even this cannot be written, the failure has been printed all the same. */
void ns_folder_note_failure(const char *folder, const ns_config *config, const ns_error *failure)
{
    ns_error ignored;
    FILE *log;
    if (ns_folder_lock(folder, &log, &ignored) != NS_OK)
        return;
    ns_output output;
    if (!ns_folder_has(folder, NS_RUN_METRICS)) {
        char *line = ns_format("%s\n", failure->message);
        ns_folder_write(folder, NS_RUN_FAILURE, line, &ignored);
        free(line);
        if (!has_checkpoint(folder) && !ns_folder_has(folder, NS_RUN_MODEL) &&
            ns_folder_open_output(folder, NS_RUN_CONFIG, &output, &ignored) == NS_OK) {
            ns_config_write(config, output.stream);
            ns_output_commit(&output, &ignored);
        }
    }
    fclose(log);
}
