/* Seeded inputs in a trial's device memory. They are the same on every back end and rank. */
#ifndef NS_SELFTEST_INPUTS_H
#define NS_SELFTEST_INPUTS_H

#include "selftest/parity_check.h"

float *ns_trial_normals(ns_trial *t, int64_t count);
float *ns_trial_uniforms(ns_trial *t, int64_t count, float low, float high);
float *ns_trial_whole_numbers(ns_trial *t, int64_t count, int low, int high);
float *ns_trial_log_distributions(ns_trial *t, int64_t rows, int size);
uint64_t *ns_trial_keys(ns_trial *t, int64_t count);
const ns_step_state *ns_trial_step(ns_trial *t);
/* `rows` different numbers below `total` ≥ rows, of which every seventh becomes NS_PADDING. */
int32_t *ns_trial_examples(ns_trial *t, int rows, int total);

#endif
