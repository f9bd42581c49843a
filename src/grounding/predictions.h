/* What a classifier has said of a split, in host memory. */
#ifndef NS_GROUNDING_PREDICTIONS_H
#define NS_GROUNDING_PREDICTIONS_H

#include "data/images/dataset.h"
#include "logic/knowledge.h"

typedef struct {
    float *log_q;      /* [pictures][values of all concepts] */
    bool per_instance; /* then [examples · objects]: a belief depends on the rest of the example */
    /* NULL, or [examples][slots]: assignments that have the predicted labels, where those are not
     * the labels of the likeliest values */
    int32_t *votes;
} ns_readout;

void ns_readout_free(ns_readout *readout);

/* ln q of the object at split->picture_of[instance], which is not absent. */
const float *ns_instance_beliefs(const ns_readout *readout, const ns_vocabulary *vocabulary,
                                 const ns_split *split, int64_t instance);

/* Fills beliefs[diagram.width] with ln q of an example's objects. */
void ns_example_beliefs(const ns_readout *readout, const ns_vocabulary *vocabulary,
                        const ns_split *split, int64_t example, float *beliefs);

/* As ns_label_predict, for that example and its beliefs. */
bool ns_readout_label(const ns_readout *readout, const ns_knowledge *knowledge, int64_t example,
                      const float *beliefs, int32_t *label);

/* As ns_label_predict, for one certain assignment. */
bool ns_assignment_label(const ns_knowledge *knowledge, const int32_t *assignment, int32_t *label);

#endif
