/* The two groundings that the search trains for, and does not find among its mixtures. Both are
 * collective, can be stopped and resumed, and fill reading[rows][concepts] for the sample. */
#ifndef NS_GROUNDING_SEARCH_BASELINES_H
#define NS_GROUNDING_SEARCH_BASELINES_H

#include "grounding/search/sample.h"
#include "grounding/task.h"

/* What the plain semantic loss has learned after search.plain_share of the classifier's steps. */
ns_status ns_read_by_plain_loss(const ns_search_sample *sample, const ns_grounding_task *task,
                                ns_run *run, int16_t *reading, ns_error *err);

/* The paper's clusters under their best names. It also fills the zeroed
 * probs[training images][values of all concepts] with their responsibilities. *found is false
 * where the task has no such proxy: several concepts, or too few images. */
ns_status ns_read_by_clusters(const ns_search_sample *sample, const ns_grounding_task *task,
                              ns_run *run, int16_t *reading, float *probs, bool *found,
                              ns_error *err);

/* Collective. How a classifier reads the sample. */
void ns_read_by_classifier(const ns_search_sample *sample, const ns_grounding_task *task,
                           const ns_classifier *classifier, int16_t *reading);

#endif
