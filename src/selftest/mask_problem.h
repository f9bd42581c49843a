/* Mask2Former with random weights on random images, for checks and benchmarks. */
#ifndef NS_SELFTEST_MASK_PROBLEM_H
#define NS_SELFTEST_MASK_PROBLEM_H

#include "vision/mask2former/losses.h"

typedef struct {
    int images, masks, points; /* masks in each image; every second image has boxes */
    ns_extent size;
    bool recompute;
} ns_mask_problem_size;

typedef struct {
    ns_params params;
    ns_mask2former *model;
    ns_mask2former_call call;
    ns_targets *targets;
    int points;
    ns_tape tape;
    ns_arena host_memory, device_memory;
} ns_mask_problem;

ns_mask_problem *ns_mask_problem_new(ns_backend *backend, ns_mask2former_sizes sizes,
                                     ns_mask_problem_size size, ns_random *random);
void ns_mask_problem_free(ns_mask_problem *problem);

/* Forward, matching, loss and backward. Gradients and meters add up in the parameters. */
void ns_mask_problem_step(ns_mask_problem *problem);

#endif
