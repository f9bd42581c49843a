#include "data/file_digest.h"

#include <string.h>
#include <unistd.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/random.h"
#include "data/array_folder.h"
#include "data/cache.h"

#define BLOCK_BYTES (1 << 16)

typedef struct {
    uint64_t identity, digest; /* as by ns_file_identity; both 0 if nothing is known */
} memory;

/* 0 if it cannot be read. */
static uint64_t read_digest(const char *path)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return 0;
    char block[BLOCK_BYTES];
    const char *name = ns_source_name(path);
    uint64_t digest = ns_hash(0, name, strlen(name));
    for (size_t size; (size = fread(block, 1, sizeof block, file)) > 0;)
        digest = ns_hash(digest, block, size);
    bool failed = ferror(file);
    fclose(file);
    return failed ? 0 : digest;
}

static uint64_t digest_of(const char *path, memory *known)
{
    struct stat info;
    if (stat(path, &info))
        return 0;
    uint64_t identity = ns_file_identity(0, path, &info);
    if (identity != known->identity) {
        uint64_t digest = S_ISREG(info.st_mode) ? read_digest(path) : 0;
        *known = (memory){digest ? identity : 0, digest};
    }
    return known->digest ? known->digest : identity;
}

static char *memories_path(const char *folder, const char *const *paths, int count)
{
    uint64_t key = 0;
    for (int i = 0; i < count; i++)
        key = ns_hash(key, paths[i], strlen(paths[i]));
    return ns_cache_path(folder, "files", key, "");
}

/* The file holds the memories and then their hash. Without a sound one, they are left zero. */
static void recall(memory *all, size_t bytes, const char *path)
{
    int file = ns_cache_open(path);
    if (file < 0)
        return;
    uint64_t hash;
    if (read(file, all, bytes) != (ssize_t)bytes || read(file, &hash, sizeof hash) != sizeof hash ||
        hash != ns_hash(0, all, bytes))
        memset(all, 0, bytes);
    close(file);
}

/* A failure only costs the next run its time. */
static void remember(const memory *all, size_t bytes, const char *folder, const char *path)
{
    ns_output output;
    ns_error ignored;
    if (ns_make_folder(folder, &ignored) != NS_OK ||
        ns_output_open(&output, path, &ignored) != NS_OK)
        return;
    uint64_t hash = ns_hash(0, all, bytes);
    fwrite(all, bytes, 1, output.stream);
    fwrite(&hash, sizeof hash, 1, output.stream);
    ns_output_commit(&output, &ignored);
}

void ns_digest_files(uint64_t *digests, const char *const *paths, int count, const char *folder,
                     int threads NS_UNUSED)
{
    memory *all = NS_NEW(memory, count);
    size_t bytes = (size_t)count * sizeof *all;
    char *own_folder = folder ? ns_format("%s/" NS_CACHE_DIGESTS, folder) : NULL;
    char *path = folder ? memories_path(own_folder, paths, count) : NULL;
    if (path)
        recall(all, bytes, path);
    uint64_t before = ns_hash(0, all, bytes);
#pragma omp parallel for schedule(dynamic) num_threads(threads) if (threads > 1)
    for (int i = 0; i < count; i++)
        digests[i] = digest_of(paths[i], &all[i]);
    if (path && ns_hash(0, all, bytes) != before)
        remember(all, bytes, own_folder, path);
    free(path);
    free(own_folder);
    free(all);
}
