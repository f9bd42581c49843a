#include "train/event_files.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/text_map.h"

#define PREFIX "events.out.tfevents."
#define SUFFIX ".nesy"
#define FIVE_DIGITS "[0-9][0-9][0-9][0-9][0-9]"

/* TensorBoard would read a temporary file with "tfevents" in its name. */
#define DRAFT "nesy-events"

/* By then every TensorBoard has moved on from an emptied file. */
#define EMPTIED_SECONDS 3600

double ns_wall_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int has_our_name(const struct dirent *entry)
{
    return fnmatch(PREFIX FIVE_DIGITS FIVE_DIGITS SUFFIX, entry->d_name, 0) == 0;
}

/* Their paths, oldest first. */
static ns_text_list list_files(const char *folder)
{
    ns_text_list paths = {0};
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, has_our_name, alphasort);
    for (int i = 0; i < count; i++) {
        char *path = ns_format("%s/%s", folder, entries[i]->d_name);
        if (ns_file_authorship(path, NS_TFEVENTS_MARK) == NS_FILE_OURS)
            ns_text_list_add(&paths, path);
        free(path);
        free(entries[i]);
    }
    free(entries);
    return paths;
}

/* Returns whether all of it could be read. */
static bool read_values(const char *path, ns_event_visitor *visit, void *owner)
{
    char *bytes;
    size_t size;
    bool whole = ns_read_file(path, SIZE_MAX / 2, &bytes, &size, &(ns_error){""}) == NS_OK &&
                 ns_tfevents_read(bytes, size, visit, owner);
    free(bytes);
    return whole;
}

void ns_event_files_read(const char *folder, ns_event_visitor *visit, void *owner)
{
    ns_text_list paths = list_files(folder);
    for (int i = 0; i < paths.count; i++)
        read_values(paths.texts[i], visit, owner);
    ns_text_list_free(&paths);
}

static ns_status open_draft(ns_output *output, const char *path, ns_error *err)
{
    char *draft = ns_path_beside(path, DRAFT);
    ns_status status = ns_output_open(output, draft, err);
    free(draft);
    NS_TRY(status);
    free(output->path);
    output->path = ns_format("%s", path);
    return NS_OK;
}

void ns_event_files_clean_up(const char *folder)
{
    char *draft = ns_format("%s/" DRAFT, folder);
    ns_output_clean_up(draft);
    free(draft);
}

/* Later than all of ours, also within one second and on a host whose clock is behind. */
static char *next_path(const char *folder, const ns_text_list *earlier)
{
    long long second = time(NULL);
    if (earlier->count > 0) {
        const char *last = basename(earlier->texts[earlier->count - 1]);
        second = NS_MAX(second, strtoll(last + strlen(PREFIX), NULL, 10) + 1);
    }
    for (;; second++) {
        char *path = ns_format("%s/" PREFIX "%010lld" SUFFIX, folder, second);
        if (lstat(path, &(struct stat){0}))
            return path;
        free(path);
    }
}

static void note_tag(void *tags, ns_event_stamp stamp, const char *tag, const float *scalar)
{
    (void)stamp;
    (void)scalar;
    ns_text_number(tags, tag);
}

/* A copy of the run that was made of links keeps its curves. */
static bool is_shared(const char *path)
{
    struct stat info;
    return lstat(path, &info) || S_ISLNK(info.st_mode) || info.st_nlink > 1;
}

/* Returns whether the file is an emptied one. No reader gets past a record that is cut off. Without
 * erasures, the data server still drops old points as their tags get new ones. */
static bool add_erasures(const char *path)
{
    ns_text_map tags = {0};
    bool whole = read_values(path, note_tag, &tags);
    int count = tags.keys.count;
    FILE *file = whole && count > 0 && !is_shared(path) ? fopen(path, "ae") : NULL;
    for (int i = 0; file && i < count; i++)
        ns_tfevents_put_erasure(file, ns_wall_time(), ns_numbered_text(&tags, i));
    if (file)
        fclose(file);
    ns_text_map_free(&tags);
    return whole && count == 0;
}

static ns_status empty_file(const char *path, ns_error *err)
{
    ns_output output;
    NS_TRY(open_draft(&output, path, err));
    ns_tfevents_put_version(output.stream, ns_wall_time());
    return ns_output_commit(&output, err);
}

static void remove_if_old(const char *path)
{
    struct stat info;
    if (stat(path, &info) == 0 && time(NULL) - info.st_mtime > EMPTIED_SECONDS)
        unlink(path);
}

static ns_status supersede(const ns_text_list *earlier, ns_output *successor, ns_error *err)
{
    NS_TRY(ns_output_sync(successor, err));
    bool *emptied = NS_NEW(bool, earlier->count);
    for (int i = 0; i < earlier->count; i++)
        emptied[i] = add_erasures(earlier->texts[i]);
    ns_status status = ns_output_commit(successor, err);
    for (int i = 0; status == NS_OK && i < earlier->count; i++) {
        if (emptied[i])
            remove_if_old(earlier->texts[i]);
        else
            status = empty_file(earlier->texts[i], err);
    }
    free(emptied);
    return status;
}

ns_status ns_event_files_replace(const char *folder, const void *records, size_t size, char **path,
                                 ns_error *err)
{
    ns_text_list earlier = list_files(folder);
    *path = next_path(folder, &earlier);
    ns_output output;
    ns_status status = open_draft(&output, *path, err);
    if (status == NS_OK) {
        ns_tfevents_put_version(output.stream, ns_wall_time());
        if (earlier.count > 0)
            ns_tfevents_put_restart(output.stream,
                                    (ns_event_stamp){ns_wall_time(), NS_FIRST_PURGED_STEP});
        fwrite(records, 1, size, output.stream);
        status = supersede(&earlier, &output, err);
    }
    ns_text_list_free(&earlier);
    if (status != NS_OK) {
        free(*path);
        *path = NULL;
    }
    return status;
}

static ns_status copy_file(const char *path, const char *folder, ns_error *err)
{
    char *to = ns_format("%s/%s", folder, basename(path)), *bytes = NULL;
    size_t size;
    ns_output output;
    ns_status status = ns_check_replaceable(NULL, to, NS_TFEVENTS_MARK, err);
    if (status == NS_OK)
        status = ns_read_file(path, SIZE_MAX / 2, &bytes, &size, err);
    if (status == NS_OK)
        status = open_draft(&output, to, err);
    if (status == NS_OK) {
        fwrite(bytes, 1, size, output.stream);
        status = ns_output_commit(&output, err);
    }
    free(bytes);
    free(to);
    return status;
}

ns_status ns_event_files_copy(const char *folder, const char *to, ns_error *err)
{
    ns_text_list paths = list_files(folder);
    ns_status status = NS_OK;
    for (int i = 0; status == NS_OK && i < paths.count; i++)
        status = copy_file(paths.texts[i], to, err);
    ns_text_list_free(&paths);
    return status;
}

ns_status ns_event_files_remove(const char *folder, ns_error *err)
{
    ns_text_list paths = list_files(folder);
    ns_status status = NS_OK;
    for (int i = 0; status == NS_OK && i < paths.count; i++) {
        if (unlink(paths.texts[i]))
            status =
                ns_fail(err, NS_FAILED, "%s: cannot remove: %s", paths.texts[i], strerror(errno));
    }
    ns_text_list_free(&paths);
    return status;
}
