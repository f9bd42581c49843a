#include "core/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *checked(void *block, int64_t count, size_t size)
{
    if (!block)
        ns_fatal("out of memory: wanted %.0f MB more", (double)count * (double)size / 1e6);
    return block;
}

void *ns_alloc(int64_t count, size_t size)
{
    return checked(calloc((size_t)NS_MAX(count, 1), size), count, size);
}

void *ns_resize(void *block, int64_t count, size_t size)
{
    return checked(reallocarray(block, (size_t)NS_MAX(count, 1), size), count, size);
}

void *ns_grow(void *array, int64_t count, size_t size)
{
    /* The capacity is implicit: it doubles whenever count reaches a power of two. */
    return (count & (count - 1)) == 0 ? ns_resize(array, 2 * count, size) : array;
}

void *ns_duplicate(const void *source, int64_t count, size_t size)
{
    void *copy = ns_alloc(count, size);
    return count > 0 ? memcpy(copy, source, (size_t)count * size) : copy;
}

char *ns_vformat(const char *format, va_list args)
{
    char *text;
    int length = vasprintf(&text, format, args);
    return checked(length < 0 ? NULL : text, 1, 1);
}

char *ns_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = ns_vformat(format, args);
    va_end(args);
    return text;
}
