/* Runs a case that tests/oracle/vision.py has written: a model folder with case.safetensors, which
 * holds the inputs and what PyTorch made of them. */
#ifndef NS_TESTS_VISION_CASE_H
#define NS_TESTS_VISION_CASE_H

#include "vision/detr/detr.h"

/* The largest difference over the largest expected value; NaN where the case has none. */
typedef struct {
    double class_logits, mask_logits, loss;
    double gradients; /* the worst of all parameters, against those in the folder `gradients` */
    double whole_gradient; /* the same for all at once, by Euclidean length */
} test_vision_errors;

/* For a case without a loss, it also writes steering.f32 into the folder. */
ns_status test_run_mask2former(test_vision_errors *errors, ns_backend *backend, const char *folder,
                               bool recompute, ns_error *err);

/* The error of a backbone's features. The case may lie elsewhere. */
ns_status test_run_backbone(double *error, ns_backend *backend, const char *folder,
                            const char *path, ns_error *err);

/* The largest differences, not relative to anything. A box is in fractions of the picture. */
typedef struct {
    double logits, boxes;
} test_detr_errors;

/* From the picture's file on. Its case holds transformers' `logits` and `boxes`. */
ns_status test_run_detr(test_detr_errors *errors, ns_detr *detr, const char *picture,
                        const char *path, ns_error *err);

#endif
