#include "selftest/parity_check.h"

#include <stdarg.h>
#include <stdio.h>

#define BLANK_BYTE 0xff
#define GUARD_BYTES 64

typedef enum { REALS, BYTE_ROWS } output_kind;

typedef struct ns_parity_output {
    output_kind kind;
    const void *values; /* [rows][row_bytes] */
    int64_t rows;
    size_t row_bytes;
    ns_parity_error finding;
    float least_scale;
} output;

ns_parity_check ns_parity_new(const ns_context *context, uint64_t key)
{
    return (ns_parity_check){.context = context,
                             .backend = context->backend,
                             .random = {key, 0},
                             .host_memory = ns_host_arena(),
                             .device_memory = ns_device_arena(context->backend)};
}

void ns_parity_free(ns_parity_check *t)
{
    ns_arena_free(&t->device_memory);
    ns_arena_free(&t->host_memory);
    free(t->outputs);
    free(t->guards);
}

void ns_parity_variant(ns_parity_check *t, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = t->current.variant;
    size_t used = t->repeating ? (size_t)sprintf(text, "%.40s: ", t->repeating) : 0;
    vsnprintf(text + used, sizeof t->current.variant - used, format, arguments);
    va_end(arguments);
}

void *ns_parity_zeros(ns_parity_check *t, size_t bytes)
{
    return memset(ns_arena_take(&t->host_memory, bytes), 0, bytes);
}

void *ns_parity_download(ns_parity_check *t, const void *device, size_t bytes)
{
    void *host = ns_parity_zeros(t, bytes);
    t->backend->download(t->backend, host, device, bytes);
    return host;
}

void *ns_parity_blank(ns_parity_check *t, size_t bytes)
{
    char *block = ns_device_filled(&t->device_memory, BLANK_BYTE, bytes + GUARD_BYTES);
    NS_GROW(t->guards, t->guard_count);
    t->guards[t->guard_count++] = block + bytes;
    return block;
}

static void add_output(ns_parity_check *t, output_kind kind, const void *host, int64_t rows,
                       size_t row_bytes)
{
    NS_GROW(t->outputs, t->output_count);
    t->outputs[t->output_count++] = (output){kind, host, rows, row_bytes, .finding = t->current};
}

float *ns_parity_keep(ns_parity_check *t, const float *device, int64_t count)
{
    float *host = ns_parity_download(t, device, (size_t)count * sizeof *host);
    add_output(t, REALS, host, count, sizeof *host);
    return host;
}

void ns_parity_keep_typed(ns_parity_check *t, ns_float_type type, const void *device, int64_t count)
{
    const void *host = ns_parity_download(t, device, ns_float_bytes(type, count));
    float *reals = NS_PARITY_ZEROS(t, float, count);
    for (int64_t at = 0; at < count; at++)
        reals[at] = ns_read(type, host, at);
    add_output(t, REALS, reals, count, sizeof *reals);
}

void ns_parity_keep_host(ns_parity_check *t, const float *host, int64_t count)
{
    size_t bytes = (size_t)count * sizeof *host;
    add_output(t, REALS, memcpy(ns_parity_zeros(t, bytes), host, bytes), count, sizeof *host);
}

void ns_parity_keep_vectors(ns_parity_check *t, const ns_image_set *vectors)
{
    float *values = ns_parity_zeros(t, ns_image_set_bytes(vectors));
    ns_images_read(vectors, 0, vectors->count, values);
    add_output(t, REALS, values, vectors->count * vectors->channels, sizeof *values);
}

void ns_parity_keep_at_scale(ns_parity_check *t, const float *host, int64_t count, float scale)
{
    ns_parity_keep_host(t, host, count);
    t->outputs[t->output_count - 1].least_scale = scale;
}

void ns_parity_keep_exact(ns_parity_check *t, const void *device, size_t bytes)
{
    add_output(t, BYTE_ROWS, ns_parity_download(t, device, bytes), 1, bytes);
}

void ns_parity_keep_chains(ns_parity_check *t, const int32_t *device, int64_t rows, int slots)
{
    size_t row_bytes = (size_t)slots * sizeof *device;
    add_output(t, BYTE_ROWS, ns_parity_download(t, device, (size_t)rows * row_bytes), rows,
               row_bytes);
}

static ns_parity_error worse(ns_parity_error first, ns_parity_error second)
{
    return second.error > first.error ? second : first;
}

void ns_parity_note(ns_parity_check *t, ns_parity_error finding)
{
    t->worst = worse(t->worst, finding);
}

void ns_parity_require(ns_parity_check *t, bool condition)
{
    ns_parity_error finding = t->current;
    finding.error = !condition;
    ns_parity_note(t, finding);
}

void ns_parity_expect(ns_parity_check *t, const void *device, const void *host, size_t bytes)
{
    ns_parity_require(t, memcmp(ns_parity_download(t, device, bytes), host, bytes) == 0);
}

void ns_parity_check_guards(ns_parity_check *t)
{
    unsigned char intact[GUARD_BYTES];
    memset(intact, BLANK_BYTE, sizeof intact);
    ns_parity_variant(t, "wrote past the end of an output");
    for (int i = 0; i < t->guard_count; i++)
        ns_parity_expect(t, t->guards[i], intact, sizeof intact);
}

static double relative_error(const float *actual, const float *expected, int64_t count,
                             double scale)
{
    double gap = 0;
    for (int64_t at = 0; at < count; at++) {
        if (!isfinite(actual[at]) || !isfinite(expected[at]))
            return INFINITY;
        gap = fmax(gap, fabs((double)actual[at] - expected[at]));
        scale = fmax(scale, fabsf(expected[at]));
    }
    return gap == 0 ? 0 : scale == 0 ? INFINITY : gap / scale;
}

static double share_of_unequal_rows(const output *actual, const output *expected)
{
    const char *a = actual->values, *b = expected->values;
    int64_t unequal = 0;
    size_t size = actual->row_bytes;
    for (int64_t row = 0; row < actual->rows; row++)
        unequal += memcmp(a + row * size, b + row * size, size) != 0;
    return (double)unequal / (double)actual->rows;
}

double ns_parity_error_of(const ns_parity_check *t, const ns_parity_check *reference, int place)
{
    const output *actual = &t->outputs[place], *expected = &reference->outputs[place];
    return actual->kind == REALS ? relative_error(actual->values, expected->values, actual->rows,
                                                  expected->least_scale)
                                 : share_of_unequal_rows(actual, expected);
}

ns_parity_error ns_parity_compare(const ns_parity_check *t, const ns_parity_check *reference)
{
    ns_parity_error worst = worse(t->worst, reference->worst);
    for (int i = 0; i < NS_MIN(t->output_count, reference->output_count); i++) {
        ns_parity_error finding = t->outputs[i].finding;
        finding.error = ns_parity_error_of(t, reference, i);
        finding.output = i;
        worst = worse(worst, finding);
    }
    return worst;
}
