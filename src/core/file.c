#include "core/file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/memory.h"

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

ns_status ns_output_open(ns_output *output, const char *path, ns_error *err)
{
    /* Host and process make the name unique on a shared file system. */
    char host[64] = "";
    gethostname(host, sizeof host - 1);
    output->path = ns_format("%s", path);
    output->temporary = ns_format("%s.%s-%d.tmp", path, host, (int)getpid());
    output->stream = fopen(output->temporary, "wb");
    if (output->stream)
        return NS_OK;
    ns_error_set(err, "%s: cannot write: %s", path, strerror(errno));
    release_output(output);
    return NS_FAILED;
}

ns_status ns_output_commit(ns_output *output, ns_error *err)
{
    FILE *stream = output->stream;
    int cause = 0;
    if (fflush(stream) || ferror(stream) || fsync(fileno(stream)))
        cause = errno ? errno : EIO;
    if (fclose(stream) && !cause)
        cause = errno;
    if (!cause && rename(output->temporary, output->path))
        cause = errno;
    if (cause) {
        unlink(output->temporary);
        ns_error_set(err, "%s: cannot write: %s", output->path, strerror(cause));
    }
    release_output(output);
    return cause ? NS_FAILED : NS_OK;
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
