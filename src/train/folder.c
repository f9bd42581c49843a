#include "train/folder.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/log.h"
#include "core/memory.h"
#include "io/images/png.h"
#include "io/json.h"
#include "train/event_files.h"

/* A look by ns_folder_is_locked, or a job that is just ending, holds the lock for a moment. */
#define LOCK_TRIES 10
#define LOCK_PAUSE_MICROSECONDS 100000

#define TENSORS_MARK "\"kind\":\"nesy "

/* Moved and removed in this order, so that what a killed job leaves is a run at an earlier stage.
 */
static const struct {
    const char *name;
    const char *mark; /* near its start, if nesy wrote it; NULL if nothing tells */
    enum { RESULT, STATE, RECORD } role;
} run_files[] = {{NS_RUN_METRICS, NS_JSON_MARK, RESULT},
                 {NS_RUN_FAILURE, NULL, RESULT},
                 {NS_RUN_DROP_NOTE, NS_DROPPED_MARK, RESULT},
                 {NS_RUN_CLUSTERS, "x,y,cluster,concept", RESULT},
                 {NS_RUN_QUESTIONS, NS_PNG_MARK, RESULT},
                 {NS_RUN_GALLERY, NS_PNG_MARK, RESULT},
                 {NS_RUN_GALLERY_INDEX, NS_JSON_MARK, RESULT},
                 {NS_RUN_TRACE, "epoch,direct,pm", RESULT},
                 {NS_RUN_MISLABELLED, "predicted,wrong_probability", RESULT},
                 {NS_RUN_SYMBOLS, NS_PNG_MARK, RESULT},
                 {NS_RUN_INPUT, NS_JSON_MARK, RESULT},
                 {NS_RUN_VOCABULARY, "\"classes\": [", RESULT},
                 {NS_RUN_MODEL, TENSORS_MARK, RESULT},
                 {NS_RUN_PAUSE_NOTE, NS_PAUSED_MARK, STATE},
                 {NS_RUN_PREVIOUS, NULL, STATE},
                 {NS_RUN_CHECKPOINT, NULL, STATE},
                 {NS_RUN_ATTEMPTS, NS_JSON_MARK, RECORD},
                 {NS_RUN_PROVENANCE, NULL, RECORD},
                 {NS_RUN_CONFIG, "\";\nfamily = \"", RECORD},
                 {NS_RUN_LOG, NS_LOG_HEADER, RECORD}};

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

bool ns_folder_has_checkpoint(const char *folder)
{
    return ns_folder_has(folder, NS_RUN_CHECKPOINT) || ns_folder_has(folder, NS_RUN_PREVIOUS);
}

static bool has_results(const char *folder)
{
    return ns_folder_has(folder, NS_RUN_MODEL) || ns_folder_has(folder, NS_RUN_METRICS);
}

bool ns_folder_holds_work(const char *folder)
{
    return has_results(folder) || ns_folder_has_checkpoint(folder);
}

bool ns_folder_is_used(const char *folder)
{
    bool used = false;
    for (int i = 0; i < NS_COUNT(run_files); i++)
        used |= ns_folder_has(folder, run_files[i].name);
    return used;
}

static ns_authorship authorship(const char *folder, const char *file, const char *mark)
{
    char *path = ns_run_path(folder, file);
    ns_authorship found = ns_file_authorship(path, mark);
    free(path);
    return found;
}

/* A copy of a run's config or model does not make one. The log is there before any other file. */
static bool is_a_run(const char *folder)
{
    ns_authorship log = authorship(folder, NS_RUN_LOG, NS_LOG_HEADER);
    return log == NS_FILE_OURS || (log == NS_FILE_EMPTY && ns_folder_has(folder, NS_RUN_CONFIG)) ||
           authorship(folder, NS_RUN_CHECKPOINT, TENSORS_MARK) == NS_FILE_OURS ||
           authorship(folder, NS_RUN_PROVENANCE, TENSORS_MARK) == NS_FILE_OURS ||
           (authorship(folder, NS_RUN_MODEL, TENSORS_MARK) == NS_FILE_OURS &&
            ns_folder_has(folder, NS_RUN_CONFIG));
}

/* Runs without provenance did not mark their images. No finished run has a failure. */
static ns_status check_own_files(const char *folder, ns_error *err)
{
    bool run = false;
    for (int i = 0; i < NS_COUNT(run_files); i++) {
        const char *name = run_files[i].name, *mark = run_files[i].mark;
        bool unmarked =
            !mark || (strcmp(mark, NS_PNG_MARK) == 0 && !ns_folder_has(folder, NS_RUN_PROVENANCE));
        ns_authorship found = authorship(folder, name, unmarked ? "" : mark);
        /* Asked after the file is seen, since another job may be starting a run here. */
        run = run || (found == NS_FILE_OURS && is_a_run(folder));
        bool stray =
            !run || (strcmp(name, NS_RUN_FAILURE) == 0 && ns_folder_has(folder, NS_RUN_METRICS));
        if (found == NS_FILE_FOREIGN || (found == NS_FILE_OURS && stray))
            return ns_fail(err, NS_BAD_INPUT, "%s/%s: " NS_NOT_OUR_FILE, folder, name);
    }
    return NS_OK;
}

ns_status ns_folder_check_ownership(const char *folder, ns_error *err)
{
    NS_TRY(check_own_files(folder, err));
    char *aside = ns_run_path(folder, NS_RUN_REPLACED);
    ns_status status = check_own_files(aside, err);
    free(aside);
    return status;
}

ns_status ns_folder_open_output(const char *folder, const char *file, ns_output *output,
                                ns_error *err)
{
    char *path = ns_run_path(folder, file);
    ns_status status = ns_output_open(output, path, err);
    free(path);
    return status;
}

static ns_status write_bytes(const char *folder, const char *file, const void *bytes, size_t size,
                             ns_error *err)
{
    ns_output output;
    NS_TRY(ns_folder_open_output(folder, file, &output, err));
    fwrite(bytes, 1, size, output.stream);
    return ns_output_commit(&output, err);
}

ns_status ns_folder_write_png(const char *folder, const char *file, const uint8_t *png, size_t size,
                              ns_error *err)
{
    ns_output output;
    NS_TRY(ns_folder_open_output(folder, file, &output, err));
    ns_png_put_marked(output.stream, png, size);
    return ns_output_commit(&output, err);
}

ns_status ns_folder_write(const char *folder, const char *file, const char *text, ns_error *err)
{
    return write_bytes(folder, file, text, strlen(text), err);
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

bool ns_folder_is_locked(const char *folder)
{
    FILE *log = open_log(folder, "re");
    bool locked = log && flock(fileno(log), LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
    if (log)
        fclose(log);
    return locked;
}

/* The log and its events go together. */
static ns_status remove_files(const char *folder, bool and_log, ns_error *err)
{
    if (and_log)
        NS_TRY(ns_event_files_remove(folder, err));
    for (int i = 0; i < NS_COUNT(run_files) - !and_log; i++)
        NS_TRY(ns_folder_remove(folder, run_files[i].name, err));
    return NS_OK;
}

static ns_status transfer(const char *folder, const char *aside, const char *file, bool copies,
                          ns_error *err)
{
    if (!ns_folder_has(folder, file))
        return NS_OK;
    char *from = ns_run_path(folder, file), *to = ns_run_path(aside, file), *bytes = NULL;
    size_t size;
    ns_status status = copies ? ns_read_file(from, SIZE_MAX / 2, &bytes, &size, err) : NS_OK;
    if (copies && status == NS_OK)
        status = write_bytes(aside, file, bytes, size, err);
    if (!copies && rename(from, to))
        status = ns_fail(err, NS_FAILED, "%s: cannot move it to %s: %s", from, to, strerror(errno));
    free(bytes);
    free(from);
    free(to);
    return status;
}

/* The records come first, so that what is set aside is a run at every moment. */
static ns_status move_aside(const char *folder, const char *aside, bool with_state, ns_error *err)
{
    if (ns_folder_holds_work(aside) &&
        (ns_folder_has(aside, NS_RUN_MODEL) || !ns_folder_has(aside, NS_RUN_METRICS)))
        NS_TRY(remove_files(aside, true, err));
    NS_TRY(ns_make_folder(aside, err));
    for (int i = NS_COUNT(run_files) - 1; run_files[i].role == RECORD; i--)
        NS_TRY(transfer(folder, aside, run_files[i].name, true, err));
    NS_TRY(ns_event_files_copy(folder, aside, err));
    for (int i = 0; run_files[i].role == RESULT || (with_state && run_files[i].role == STATE); i++)
        NS_TRY(transfer(folder, aside, run_files[i].name, false, err));
    return NS_OK;
}

ns_status ns_folder_set_aside(const char *folder, bool whole, ns_error *err)
{
    char *aside = ns_run_path(folder, NS_RUN_REPLACED);
    /* A model that waits there gives way only to another model. */
    bool keeps =
        has_results(folder) || (whole && ns_folder_has_checkpoint(folder) && !has_results(aside));
    ns_status status = keeps ? move_aside(folder, aside, whole, err) : NS_OK;
    free(aside);
    NS_TRY(status);
    return whole ? remove_files(folder, false, err) : NS_OK;
}

void ns_folder_drop_replaced(const char *folder)
{
    char *aside = ns_run_path(folder, NS_RUN_REPLACED);
    ns_folder_clean_up(aside);
    remove_files(aside, true, &(ns_error){""});
    rmdir(aside);
    free(aside);
}

void ns_mention_replaced(const char *folder, ns_error *err)
{
    if (ns_folder_has(folder, NS_RUN_REPLACED "/" NS_RUN_MODEL))
        ns_error_set(err, "%s; the finished run before it is in %s/%s", err->message, folder,
                     NS_RUN_REPLACED);
}

void ns_folder_clean_up(const char *folder)
{
    for (int i = 0; i < NS_COUNT(run_files); i++) {
        char *path = ns_run_path(folder, run_files[i].name);
        ns_output_clean_up(path);
        free(path);
    }
    ns_event_files_clean_up(folder);
}

ns_status ns_folder_write_config(const char *folder, const ns_config *config, ns_error *err)
{
    ns_output output;
    NS_TRY(ns_folder_open_output(folder, NS_RUN_CONFIG, &output, err));
    ns_config_write(config, output.stream);
    return ns_output_commit(&output, err);
}

/* If even this cannot be written, the failure has been printed all the same. */
static void write_failure(const char *folder, const ns_error *failure)
{
    char *line = ns_format("%s\n", failure->message);
    ns_folder_write(folder, NS_RUN_FAILURE, line, &(ns_error){""});
    free(line);
}

void ns_folder_note_failure(const char *folder, const ns_config *config, const ns_error *failure)
{
    ns_error ignored;
    FILE *log;
    if (ns_folder_check_ownership(folder, &ignored) != NS_OK ||
        ns_folder_lock(folder, &log, &ignored) != NS_OK)
        return;
    if (!ns_folder_has(folder, NS_RUN_METRICS)) {
        if (!ns_folder_holds_work(folder))
            ns_folder_write_config(folder, config, &ignored);
        write_failure(folder, failure);
    }
    fclose(log);
}

void ns_folder_note_fatal(const char *folder, const ns_config *config, const ns_error *failure)
{
    if (!is_a_run(folder))
        ns_folder_note_failure(folder, config, failure);
    else if (!ns_folder_has(folder, NS_RUN_METRICS))
        write_failure(folder, failure);
}
