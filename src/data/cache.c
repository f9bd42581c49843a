#include "data/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/random.h"

#define RETRY_MICROSECONDS 100000
#define IDLE_SECONDS (30L * 24 * 3600)
#define FOUR_DIGITS "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define ANY_KEY FOUR_DIGITS FOUR_DIGITS FOUR_DIGITS FOUR_DIGITS

ns_status ns_cache_folder(char **folder, const ns_config *config, ns_error *err)
{
    const char *given = ns_config_text(config, "data.cache");
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    *folder = *given                     ? ns_format("%s", given)
              : caches && *caches == '/' ? ns_format("%s/nesy", caches)
              : home && *home            ? ns_format("%s/.cache/nesy", home)
                                         : NULL;
    return *folder ? NS_OK
                   : ns_config_fail(config, "data.cache", err, "give a folder, as HOME is not set");
}

ns_status ns_cache_blame(const ns_config *config, ns_error *err)
{
    return ns_config_fail(config, "data.cache", err, "%s; name a folder that you can write to",
                          err->message);
}

ns_status ns_cache_prepare(const char *folder, const ns_config *config, ns_error *err)
{
    if (ns_make_folder(folder, err) == NS_OK) {
        if (access(folder, W_OK | X_OK) == 0)
            return NS_OK;
        ns_error_set(err, "%s: cannot write: %s", folder, strerror(errno));
    }
    return ns_cache_blame(config, err);
}

char *ns_cache_path(const char *folder, const char *stem, uint64_t key, const char *ending)
{
    return ns_format("%s/%s-%016" PRIx64 "%s", folder, stem, key, ending);
}

char *ns_cache_version_path(const char *folder, const char *stem, uint64_t origin, uint64_t key,
                            const char *ending)
{
    return ns_format("%s/%s-%016" PRIx64 "-%016" PRIx64 "%s", folder, stem, origin, key, ending);
}

int ns_cache_open(const char *entry)
{
    int file = open(entry, O_RDONLY | O_CLOEXEC);
    /* A mapping keeps the lock. Only a job that is removing the entry can deny it. */
    if (file >= 0 && flock(file, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK) {
        close(file);
        return -1;
    }
    if (file >= 0) /* many clusters mount with noatime */
        futimens(file, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}});
    return file;
}

/* On NFS, removing a file kills the jobs of other hosts that have it mapped. */
static void remove_unless_used(int folder, const char *name)
{
    int file = openat(folder, name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0)
        return;
    if (flock(file, LOCK_EX | LOCK_NB) == 0)
        unlinkat(folder, name, 0);
    close(file);
}

static bool is_idle(int folder, const char *name)
{
    struct stat info;
    return fstatat(folder, name, &info, 0) == 0 &&
           time(NULL) - NS_MAX(info.st_atime, info.st_mtime) > IDLE_SECONDS;
}

/* Of the files that match, removes the idle ones, and those that begin like `kept`. */
static void remove_matches(const char *path, const char *pattern, const char *kept, size_t alike)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *file; (file = readdir(folder)) != NULL;) {
        const char *name = file->d_name;
        if (fnmatch(pattern, name, 0) == 0 && strcmp(name, kept) != 0 &&
            ((alike > 0 && strncmp(name, kept, alike) == 0) || is_idle(dirfd(folder), name)))
            remove_unless_used(dirfd(folder), name);
    }
    closedir(folder);
}

void ns_cache_remove_stale(const char *entry)
{
    const char *name = basename(entry), *key = strrchr(name, '-') + 1;
    char *folder = ns_format("%.*s", (int)(name - entry), entry);
    char *pattern =
        ns_format("%.*s*-" ANY_KEY "%s", (int)strcspn(name, "-"), name, key + strcspn(key, "."));
    remove_matches(folder, pattern, name, (size_t)(key - name));
    char *digests = ns_format("%s" NS_CACHE_DIGESTS, folder);
    remove_matches(digests, "*-" ANY_KEY "*", "", 0);
    free(digests);
    free(pattern);
    free(folder);
}

ns_status ns_scratch_open(FILE **file, const char *folder, ns_error *err)
{
    char *path = ns_format("%s/nesy-XXXXXX", folder);
    int descriptor = mkstemp(path);
    *file = descriptor < 0 ? NULL : fdopen(descriptor, "w+b");
    if (*file)
        unlink(path);
    else
        ns_error_set(err, "%s: cannot write: %s", folder, strerror(errno));
    free(path);
    return *file ? NS_OK : NS_BAD_INPUT;
}

ns_status ns_source_stat(const char *path, struct stat *info, ns_error *err)
{
    if (stat(path, info))
        return ns_fail(err, NS_BAD_INPUT, "%.1000s: %s", path, strerror(errno));
    if (!S_ISREG(info->st_mode))
        return ns_fail(err, NS_BAD_INPUT, "%s: expected a file, not a folder or a pipe", path);
    return NS_OK;
}

bool ns_source_is_readable(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, R_OK) == 0;
}

uint64_t ns_file_identity(uint64_t key, const char *path, const struct stat *info)
{
    /* tar and cp -p keep a file's modification time, but not that of its last change. */
    int64_t identity[] = {info->st_size, info->st_mtim.tv_sec, info->st_mtim.tv_nsec,
                          info->st_ctim.tv_sec, info->st_ctim.tv_nsec};
    return ns_hash(ns_hash(key, path, strlen(path)), identity, sizeof identity);
}

/* The last holder removes the file, perhaps just after this job opened it. */
static bool is_still_named(int file, const char *path)
{
    struct stat opened, named;
    return fstat(file, &opened) == 0 && stat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

bool ns_cache_try_lock(ns_cache_lock *lock, const char *entry)
{
    char *path = ns_format("%s.lock", entry);
    int file = open(path, O_RDWR | O_CREAT, 0666);
    bool locked = file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0;
    bool busy = locked ? !is_still_named(file, path) : file >= 0 && errno == EWOULDBLOCK;
    if (locked && !busy) {
        *lock = (ns_cache_lock){path, file, lock->has_waited};
        return true;
    }
    if (file >= 0 && !busy)
        unlink(path);
    if (file >= 0)
        close(file);
    free(path);
    if (!busy)
        return true;
    if (!lock->has_waited)
        ns_log("waiting for another job to write %s", entry);
    lock->has_waited = true;
    usleep(RETRY_MICROSECONDS);
    return false;
}

void ns_cache_wait_for_lock(ns_cache_lock *lock, const char *entry, ns_comm *host)
{
    for (bool goes_on = false; !goes_on;) {
        goes_on = host->rank == 0 && (!entry || ns_cache_try_lock(lock, entry));
        host->broadcast(host, &goes_on, sizeof goes_on, 0);
    }
}

void ns_cache_unlock(ns_cache_lock *lock)
{
    if (lock->path) {
        unlink(lock->path);
        close(lock->file);
    }
    free(lock->path);
    *lock = (ns_cache_lock){0};
}

void ns_cache_clear(const ns_cache_lock *lock, const char *entry, const char *why)
{
    if (ns_exists(entry))
        ns_log("rebuilding %s, which is %s", entry, why);
    if (lock->path)
        ns_output_clean_up_here(entry);
}

ns_status ns_check_same_data(ns_comm *host, uint64_t hash, const char *message, ns_error *err)
{
    uint64_t first = hash;
    host->broadcast(host, &first, sizeof first, 0);
    return ns_comm_agree(host, first == hash ? NS_OK : ns_fail(err, NS_BAD_INPUT, "%s", message),
                         err);
}
