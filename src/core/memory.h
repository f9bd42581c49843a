/* Host allocation. Running out is fatal, so results need no check; release them with free. */
#ifndef NS_CORE_MEMORY_H
#define NS_CORE_MEMORY_H

#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include "core/error.h"

#define NS_COUNT(array) ((int)(sizeof(array) / sizeof(__typeof__(*(array)))))
#define NS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define NS_MAX(a, b) ((a) > (b) ? (a) : (b))

/* count zeroed elements. */
#define NS_NEW(type, count) ((type *)ns_alloc(count, sizeof(type)))

/* Makes room for array[count] in an array that grows one element at a time from NULL. */
#define NS_GROW(array, count) ((array) = ns_grow(array, count, sizeof(__typeof__(*(array)))))

void *ns_alloc(int64_t count, size_t size) __attribute__((returns_nonnull));
void *ns_resize(void *block, int64_t count, size_t size) __attribute__((returns_nonnull));
void *ns_grow(void *array, int64_t count, size_t size) __attribute__((returns_nonnull));
void *ns_duplicate(const void *source, int64_t count, size_t size) __attribute__((returns_nonnull));
char *ns_vformat(const char *format, va_list args) __attribute__((returns_nonnull));
char *ns_format(const char *format, ...) NS_PRINTF(1) __attribute__((returns_nonnull));

static inline int64_t ns_ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

/* Where part `part` of `parts` near-equal runs of `count` items begins. */
static inline int64_t ns_share_begin(int64_t count, int part, int parts)
{
    return count * part / parts;
}

#endif
