/* A scratch folder for the targets whose readers take several files. */
#ifndef NS_TESTS_FUZZ_FOLDER_H
#define NS_TESTS_FUZZ_FOLDER_H

#include <ftw.h>

#include "core/config.h"
#include "tests/fuzz/fuzz.h"

static char fuzz_folder[] = "/dev/shm/nesy-fuzz-XXXXXX"; /* a disk would set the pace */

static inline int fuzz_remove_one(const char *path, const struct stat *info, int type,
                                  struct FTW *place)
{
    (void)info, (void)type, (void)place;
    return remove(path);
}

static inline void fuzz_remove_folder(void)
{
    nftw(fuzz_folder, fuzz_remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

/* Writes the file, or removes it if `data` is NULL. The path is valid until the next call. */
static inline const char *fuzz_put(const char *name, const void *data, size_t size)
{
    static char path[256];
    if (!*path)
        FUZZ_REQUIRE(mkdtemp(fuzz_folder) && atexit(fuzz_remove_folder) == 0);
    snprintf(path, sizeof path, "%s/%s", fuzz_folder, name);
    unlink(path);
    FILE *file = data ? fopen(path, "wb") : NULL;
    FUZZ_REQUIRE(!data || (file && fwrite(data, 1, size, file) == size && fclose(file) == 0));
    return path;
}

/* Divides the bytes among the NULL-terminated files; a form feed ends each. */
static inline void fuzz_put_parts(const char *const *names, const uint8_t *data, size_t size)
{
    for (; *names; names++) {
        const uint8_t *end = data ? memchr(data, '\f', size) : NULL;
        fuzz_put(*names, data, end ? (size_t)(end - data) : size);
        size = end ? size - (size_t)(end + 1 - data) : 0;
        data = end ? end + 1 : NULL;
    }
}

static inline void fuzz_set(ns_config *config, const char *assignment)
{
    ns_error err;
    if (ns_config_set(config, assignment, &err) != NS_OK)
        ns_fatal("%s", err.message);
}

/* Sets the key to that file if the input has given it, and otherwise to nothing. */
static inline void fuzz_set_file(ns_config *config, const char *key, const char *name)
{
    char *path = ns_format("%s/%s", fuzz_folder, name);
    ns_config_set_text(config, key, access(path, F_OK) == 0 ? path : "");
    free(path);
}

#endif
