/* Plain counts of how the model's readings stand to the labels and the concept labels. */
#ifndef NS_GROUNDING_VERDICT_LABEL_CHECK_H
#define NS_GROUNDING_VERDICT_LABEL_CHECK_H

#include "grounding/verdict/surrogate.h"

/* The constant answer is the commonest label among training examples with as many objects. */
typedef struct {
    int explained, by_constant;
    bool beats_constant; /* by a one-sided sign test at 5% */
} ns_label_check;

ns_label_check ns_check_held_out_labels(const ns_observations *o);

/* The training examples whose label no assignment of values that are used[values] satisfies. */
int ns_count_labels_out_of_reach(const ns_observations *o, const bool *used);

typedef struct {
    int labels, withheld, contradicted;
    bool too_many; /* of those that it learned */
    bool *doubted; /* [values] it contradicts most of the value's labels, which is not by chance */
    /* [values] the withheld labels that give it, by the value that their image is read as */
    float (*confusion)[NS_MAX_SYMBOLS];
    float *vouched; /* [values] those of them that the model and its surrogate both read rightly */
} ns_concept_check;

/* `error` is the share of new images that the model misreads. Without concept labels the
 * surrogate may be NULL. */
ns_concept_check ns_check_concept_labels(const ns_observations *o, const ns_surrogate *surrogate,
                                         double error);
void ns_concept_check_free(ns_concept_check *check);

#endif
