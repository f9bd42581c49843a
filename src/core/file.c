#include "core/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "core/memory.h"
#include "core/random.h"

#define MARKED_BYTES 4096
#define TAG_DIGITS 16
#define HOST_DIGITS 8 /* the first of them */
#define ABANDONED_SECONDS 3600
#define TEMPORARY_ENDING ".tmp"

bool ns_read_at(int file, void *bytes, size_t size, int64_t offset)
{
    for (size_t done = 0; done < size;) {
        errno = EIO; /* for a file that ends early */
        ssize_t got = pread(file, (char *)bytes + done, size - done, offset + (int64_t)done);
        if (got <= 0 && errno != EINTR)
            return false;
        done += (size_t)NS_MAX(got, 0);
    }
    return true;
}

/* After a short write, the next says why. */
bool ns_write_at(int file, const void *bytes, size_t size, int64_t offset)
{
    for (size_t done = 0; done < size;) {
        errno = EIO;
        ssize_t put = pwrite(file, (const char *)bytes + done, size - done, offset + (int64_t)done);
        if (put <= 0 && errno != EINTR)
            return false;
        done += (size_t)NS_MAX(put, 0);
    }
    return true;
}

bool ns_hash_file(uint64_t *key, int file, size_t size)
{
    enum { BLOCK = 1 << 18 };
    char *block = NS_NEW(char, BLOCK);
    size_t done = 0;
    *key = ns_subkey(*key, size);
    for (; size - done > BLOCK && ns_read_at(file, block, BLOCK, (int64_t)done); done += BLOCK)
        *key = ns_hash_words(*key, block, BLOCK);
    bool read = size - done <= BLOCK && ns_read_at(file, block, size - done, (int64_t)done);
    if (read)
        *key = ns_hash_end(*key, block, size - done);
    free(block);
    return read;
}

ns_status ns_read_file(const char *path, size_t limit, char **bytes, size_t *size, ns_error *err)
{
    *bytes = NULL;
    *size = 0;
    FILE *stream = fopen(path, "rb");
    if (!stream)
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", path, strerror(errno));
    char *buffer = NULL;
    size_t capacity = 0;
    while (*size == capacity && *size <= limit) {
        capacity = NS_MAX(2 * capacity, 1 << 16);
        buffer = ns_resize(buffer, (int64_t)capacity + 1, 1);
        *size += fread(buffer + *size, 1, capacity - *size, stream);
    }
    ns_status status = NS_OK;
    if (ferror(stream))
        status = ns_fail(err, NS_BAD_INPUT, "%s: %s", path, strerror(errno));
    else if (*size > limit)
        status = ns_fail(err, NS_BAD_INPUT, "%s: larger than the limit of %zu bytes", path, limit);
    fclose(stream);
    if (status != NS_OK) {
        free(buffer);
        return status;
    }
    buffer[*size] = '\0';
    *bytes = buffer;
    return NS_OK;
}

static void release_output(ns_output *output)
{
    free(output->path);
    free(output->temporary);
    *output = (ns_output){0};
}

static ns_status abandon_output(ns_output *output, int cause, ns_error *err)
{
    unlink(output->temporary);
    ns_error_set(err, "%s: cannot write: %s", output->path, strerror(cause));
    release_output(output);
    return NS_FAILED;
}

static void tag_host(char tag[HOST_DIGITS + 1])
{
    char name[256] = "";
    gethostname(name, sizeof name - 1);
    snprintf(tag, HOST_DIGITS + 1, "h%07x", (unsigned)ns_hash(0, name, strlen(name)) & 0xfffffff);
}

ns_status ns_output_open(ns_output *output, const char *path, ns_error *err)
{
    /* Jobs on several hosts may write one path at once. */
    uint32_t tag;
    char host[HOST_DIGITS + 1];
    tag_host(host);
    *output = (ns_output){0};
    if (getrandom(&tag, sizeof tag, 0) < 0)
        return ns_fail(err, NS_FAILED, "no random bytes: %s", strerror(errno));
    output->path = ns_format("%s", path);
    output->temporary = ns_format("%s.%s%08" PRIx32 TEMPORARY_ENDING, path, host, tag);
    output->stream = fopen(output->temporary, "wb");
    return output->stream ? NS_OK : abandon_output(output, errno, err);
}

ns_status ns_output_sync(ns_output *output, ns_error *err)
{
    FILE *stream = output->stream;
    int cause = 0;
    if (fflush(stream) || ferror(stream) || fsync(fileno(stream)))
        cause = errno ? errno : EIO;
    if (fclose(stream) && !cause)
        cause = errno;
    output->stream = NULL;
    return cause ? abandon_output(output, cause, err) : NS_OK;
}

ns_status ns_output_commit(ns_output *output, ns_error *err)
{
    if (output->stream)
        NS_TRY(ns_output_sync(output, err));
    if (rename(output->temporary, output->path))
        return abandon_output(output, errno, err);
    /* The new name must outlast a power cut too. Not every file system can sync a folder. */
    char *folder_path = ns_path_beside(output->path, ".");
    int folder = open(folder_path, O_RDONLY | O_DIRECTORY);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    free(folder_path);
    release_output(output);
    return NS_OK;
}

void ns_output_discard(ns_output *output)
{
    if (output->stream)
        fclose(output->stream);
    if (output->temporary)
        unlink(output->temporary);
    release_output(output);
}

static bool may_be_open_elsewhere(DIR *folder, const char *name, const char *tag)
{
    char host[HOST_DIGITS + 1];
    tag_host(host);
    struct stat info;
    return *tag == *host && strncmp(tag, host, HOST_DIGITS) != 0 &&
           fstatat(dirfd(folder), name, &info, 0) == 0 &&
           time(NULL) - info.st_mtime < ABANDONED_SECONDS;
}

static void clean_up(const char *path, bool spares_other_hosts)
{
    char *folder_path = ns_path_beside(path, ".");
    const char *name = basename(path);
    size_t length = strlen(name);
    DIR *folder = opendir(folder_path);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *found = entry->d_name;
        if (strncmp(found, name, length) == 0 && strlen(found) > length + TAG_DIGITS &&
            strcmp(found + length + 1 + TAG_DIGITS, TEMPORARY_ENDING) == 0 &&
            !(spares_other_hosts && may_be_open_elsewhere(folder, found, found + length + 1)))
            unlinkat(dirfd(folder), found, 0);
    }
    if (folder)
        closedir(folder);
    free(folder_path);
}

void ns_output_clean_up(const char *path)
{
    clean_up(path, false);
}

void ns_output_clean_up_here(const char *path)
{
    clean_up(path, true);
}

ns_authorship ns_file_authorship(const char *path, const char *mark)
{
    struct stat info;
    if (stat(path, &info))
        return NS_FILE_ABSENT;
    FILE *file = S_ISREG(info.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return NS_FILE_FOREIGN;
    char start[MARKED_BYTES];
    size_t size = fread(start, 1, sizeof start, file);
    fclose(file);
    return info.st_size == 0                         ? NS_FILE_EMPTY
           : memmem(start, size, mark, strlen(mark)) ? NS_FILE_OURS
                                                     : NS_FILE_FOREIGN;
}

ns_status ns_check_replaceable(const char *folder, const char *file, const char *mark,
                               ns_error *err)
{
    char *path = folder ? ns_format("%s/%s", folder, file) : ns_format("%s", file);
    ns_status status = ns_file_authorship(path, mark) == NS_FILE_FOREIGN
                           ? ns_fail(err, NS_BAD_INPUT, "%s: " NS_NOT_OUR_FILE, path)
                           : NS_OK;
    free(path);
    return status;
}

ns_status ns_make_folder(const char *path, ns_error *err)
{
    char *partial = ns_format("%s/", path);
    int cause = 0;
    for (char *slash = strchr(partial + 1, '/'); slash && !cause; slash = strchr(slash + 1, '/')) {
        struct stat found;
        *slash = '\0';
        if (mkdir(partial, 0777)) {
            int refusal = errno;
            cause = stat(partial, &found) ? refusal : S_ISDIR(found.st_mode) ? 0 : ENOTDIR;
        }
        *slash = '/';
    }
    free(partial);
    if (cause)
        return ns_fail(err, NS_BAD_INPUT, "%s: cannot make this folder: %s", path, strerror(cause));
    return NS_OK;
}

bool ns_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

char *ns_path_beside(const char *file, const char *path)
{
    const char *slash = strrchr(file, '/');
    if (path[0] == '/' || !slash)
        return ns_format("%s", path);
    return ns_format("%.*s/%s", (int)(slash - file), file, path);
}

char *ns_path_stem(const char *path)
{
    const char *name = basename(path), *dot = strrchr(name, '.');
    return ns_format("%.*s", (int)(dot && dot > name ? (size_t)(dot - name) : strlen(name)), name);
}

char *ns_absolute_path(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (resolved)
        return resolved;
    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    resolved = here ? ns_format("%s/%s", here, path) : ns_format("%s", path);
    free(here);
    return resolved;
}

bool ns_has_ending(const char *path, const char *endings)
{
    const char *ending = strrchr(path, '.');
    for (const char *at = endings; ending && *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        if (strncasecmp(ending, at, length) == 0 && !ending[length])
            return true;
        at += length;
    }
    return false;
}
