/* Seeded inputs in a check's device memory. They are the same on every back end and rank. */
#ifndef NS_SELFTEST_INPUTS_H
#define NS_SELFTEST_INPUTS_H

#include "selftest/parity_check.h"

float *ns_parity_normals(ns_parity_check *t, int64_t count);
float *ns_parity_uniforms(ns_parity_check *t, int64_t count, float low, float high);
float *ns_parity_whole_numbers(ns_parity_check *t, int64_t count, int low, int high);
float *ns_parity_log_distributions(ns_parity_check *t, int64_t rows, int size);
uint64_t *ns_parity_keys(ns_parity_check *t, int64_t count);
const ns_step_state *ns_parity_step(ns_parity_check *t);
/* `rows` different numbers below `total` ≥ rows, of which every seventh becomes NS_PADDING. */
int32_t *ns_parity_examples(ns_parity_check *t, int rows, int total);

#endif
