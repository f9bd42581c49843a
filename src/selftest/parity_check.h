/* One run of a check on one back end: its random stream, its memory and what it observed.
 *
 * A check either keeps outputs, and is then run again on the reference with the same seed, or
 * states the right answer itself with ns_trial_expect. */
#ifndef NS_SELFTEST_PARITY_CHECK_H
#define NS_SELFTEST_PARITY_CHECK_H

#include "comm/comm.h"
#include "core/memory.h"

/* The largest error so far, and the variant of the check that had it. */
typedef struct {
    double error;
    char variant[120];
} ns_finding;

typedef struct {
    const ns_context *context;
    ns_backend *backend;
    ns_random random;
    ns_arena host_memory, device_memory;
    ns_finding current, worst; /* only the variant of `current` is used */
    struct ns_trial_output *outputs;
    int output_count;
    const void **guards;
    int guard_count;
} ns_trial;

ns_trial ns_trial_new(const ns_context *context, uint64_t key);
void ns_trial_free(ns_trial *t);

/* Describes the sizes and options of what follows, for the report of a failure. */
void ns_trial_variant(ns_trial *t, const char *format, ...) NS_PRINTF(2);

/* Host memory, which lasts as long as the trial. */
#define NS_TRIAL_ZEROS(t, type, count) ((type *)ns_trial_zeros(t, (size_t)(count) * sizeof(type)))
void *ns_trial_zeros(ns_trial *t, size_t bytes);
void *ns_trial_download(ns_trial *t, const void *device, size_t bytes);

/* Device memory, which lasts as long as the trial. */
#define NS_TRIAL_UPLOAD(t, host, count) \
    ns_device_copy(&(t)->device_memory, host, (size_t)(count) * sizeof *(host))

/* Device memory for an output: all NaN or −1, and followed by a guard that must stay so. */
#define NS_TRIAL_BLANK(t, type, count) ((type *)ns_trial_blank(t, (size_t)(count) * sizeof(type)))
void *ns_trial_blank(ns_trial *t, size_t bytes);

/* Outputs, from device memory. The error of reals is max |x − reference| / max |reference|, or ∞
 * with a NaN; the caller may edit the host copy that it gets back. The error of exact bytes is 0 or
 * 1. That of chains is the share of rows that differ. */
float *ns_trial_keep(ns_trial *t, const float *device, int64_t count);
void ns_trial_keep_exact(ns_trial *t, const void *device, size_t bytes);
void ns_trial_keep_chains(ns_trial *t, const int32_t *device, int64_t rows, int slots);

/* Reals that are already in host memory. */
void ns_trial_keep_host(ns_trial *t, const float *host, int64_t count);

/* The error is 1 unless the condition holds, or the device's bytes equal the host's. */
void ns_trial_require(ns_trial *t, bool condition);
void ns_trial_expect(ns_trial *t, const void *device, const void *host, size_t bytes);

/* Both add to t->worst. */
void ns_trial_check_guards(ns_trial *t);
void ns_trial_compare(ns_trial *t, const ns_trial *reference);

#endif
