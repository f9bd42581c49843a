/* One run of a check on one back end: its random stream, its memory and what it observed.
 *
 * A check either keeps outputs, and is then run again on the reference with the same seed, or
 * states the right answer itself with ns_parity_expect. */
#ifndef NS_SELFTEST_PARITY_CHECK_H
#define NS_SELFTEST_PARITY_CHECK_H

#include "comm/comm.h"
#include "core/memory.h"
#include "data/images/image_set.h"
#include "selftest/jitter.h"

/* The largest error so far, and the variant of the check that had it. */
typedef struct {
    double error;
    char variant[120];
    int output; /* its place among those kept, if it is of one */
} ns_parity_error;

typedef struct {
    const ns_context *context;
    ns_backend *backend;
    ns_random random;
    ns_jitter jitter; /* on the real-valued inputs */
    /* For checks that are repeated in a GPU's modes: of the typed arrays, and of the products. */
    ns_float_type type;
    bool precise;
    const char *repeating; /* the name of that check, or NULL */
    ns_arena host_memory, device_memory;
    ns_parity_error current, worst; /* only the variant of `current` is used */
    struct ns_parity_output *outputs;
    int output_count;
    const void **guards;
    int guard_count;
} ns_parity_check;

ns_parity_check ns_parity_new(const ns_context *context, uint64_t key);
void ns_parity_free(ns_parity_check *t);

/* Describes the sizes and options of what follows, for the report of a failure. */
void ns_parity_variant(ns_parity_check *t, const char *format, ...) NS_PRINTF(2);

/* Host memory, which lasts as long as the check. */
#define NS_PARITY_ZEROS(t, type, count) ((type *)ns_parity_zeros(t, (size_t)(count) * sizeof(type)))
void *ns_parity_zeros(ns_parity_check *t, size_t bytes);
void *ns_parity_download(ns_parity_check *t, const void *device, size_t bytes);

/* Device memory, which lasts as long as the check. */
#define NS_PARITY_UPLOAD(t, host, count) \
    ns_device_copy(&(t)->device_memory, host, (size_t)(count) * sizeof *(host))

/* Device memory for an output: all NaN or −1, and followed by a guard that must stay so. */
#define NS_PARITY_BLANK(t, type, count) ((type *)ns_parity_blank(t, (size_t)(count) * sizeof(type)))
void *ns_parity_blank(ns_parity_check *t, size_t bytes);

/* Outputs, from device memory. The error of reals is max |x − reference| / max |reference|, or ∞
 * with a NaN; the caller may edit the host copy that it gets back. The error of exact bytes is 0 or
 * 1. That of chains is the share of rows that differ. */
float *ns_parity_keep(ns_parity_check *t, const float *device, int64_t count);
void ns_parity_keep_exact(ns_parity_check *t, const void *device, size_t bytes);
void ns_parity_keep_chains(ns_parity_check *t, const int32_t *device, int64_t rows, int slots);

/* Reals of either type. */
void ns_parity_keep_typed(ns_parity_check *t, ns_float_type type, const void *device,
                          int64_t count);

/* Reals that are already in host memory. */
void ns_parity_keep_host(ns_parity_check *t, const float *host, int64_t count);
void ns_parity_keep_vectors(ns_parity_check *t, const ns_image_set *vectors);
/* The same, where the divisor of the error is at least `scale`. */
void ns_parity_keep_at_scale(ns_parity_check *t, const float *host, int64_t count, float scale);

/* The error is 1 unless the condition holds, or the device's bytes equal the host's. */
void ns_parity_require(ns_parity_check *t, bool condition);
void ns_parity_expect(ns_parity_check *t, const void *device, const void *host, size_t bytes);

/* Both add to t->worst. */
void ns_parity_note(ns_parity_check *t, ns_parity_error finding);
void ns_parity_check_guards(ns_parity_check *t);

double ns_parity_error_of(const ns_parity_check *t, const ns_parity_check *reference, int place);

/* The worst of the differences in their outputs, and of what either has noted. */
ns_parity_error ns_parity_compare(const ns_parity_check *t, const ns_parity_check *reference);

#endif
