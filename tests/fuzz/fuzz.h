/* What the libFuzzer targets share. */
#ifndef NS_TESTS_FUZZ_H
#define NS_TESTS_FUZZ_H

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : ns_fatal("not true: %s", #condition))

/* The path of a file in memory that holds these bytes until the next call. */
static inline const char *fuzz_file(const void *data, size_t size)
{
    static char path[32];
    static int file = -1;
    if (file < 0) {
        file = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    }
    FUZZ_REQUIRE(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == (ssize_t)size);
    return path;
}

/* The bytes up to the first NUL. The caller frees the text. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    return memcpy(NS_NEW(char, (int64_t)size + 1), data, size);
}

#endif
