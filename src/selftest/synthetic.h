/* A grounding task made of noise, for timing and testing the real code without files. */
#ifndef NS_SELFTEST_SYNTHETIC_H
#define NS_SELFTEST_SYNTHETIC_H

#include "grounding/task.h"
#include "grounding/trainer.h"

typedef struct {
    int64_t examples;
    int height, width, channels;
    bool features; /* then 1 × 1 */
    int64_t given; /* images with concept labels */
} ns_synthetic_size;

typedef struct {
    ns_grounding_task task; /* a training split alone; the classifier is built */
    ns_proxy *proxies;      /* [concepts], with random responsibilities */
    int32_t *assignments;   /* [examples][slots] from which the labels came */
} ns_synthetic;

/* Sets the required keys for two-digit addition over five symbols. */
ns_status ns_synthetic_preset(ns_config *config, ns_error *err);

/* Not collective. The config must outlive it. Free it on failure too. */
ns_status ns_synthetic_make(ns_synthetic *made, const ns_config *config, ns_synthetic_size size,
                            ns_backend *backend, ns_random *random, ns_error *err);

/* Accepts a zeroed one. */
void ns_synthetic_free(ns_synthetic *made);

/* With the proxies, and without a warm start. */
ns_trainer_args ns_synthetic_trainer_args(ns_synthetic *made);

/* Those of N2D, for the first concept. */
ns_proxy_settings ns_synthetic_proxy_settings(const ns_synthetic *made);

/* Fills the first `size` floats of rows[count][stride] with softmax(spread · normal noise). */
void ns_random_distributions(ns_random *random, float spread, float *rows, int64_t count, int size,
                             int stride);

#endif
