/* All that the verdict knows of a trained model. It holds no true concept but the concept labels.
 * A value is numbered through all concepts here, unless it stands beside its concept. */
#ifndef NS_GROUNDING_VERDICT_OBSERVATIONS_H
#define NS_GROUNDING_VERDICT_OBSERVATIONS_H

#include "grounding/egp/naming/naming.h"
#include "grounding/verdict/readings.h"

typedef struct {
    const ns_knowledge *knowledge;
    int concepts, values;
    uint64_t key;
    int threads;

    ns_readings held_out; /* of the validation split, whose labels the model never learned */
    bool *unseen;         /* [its rows] nor did it learn from the image */
    ns_readings train;
    ns_readings labelled; /* the images with concept labels */
    int32_t *answers;     /* [its rows][concepts] those labels, or NS_UNKNOWN */
    bool *withheld;       /* [its rows] the model never learned them */

    /* The rest is of the rows of `train`, and then those of `labelled`. No label shapes it. */
    int dims;
    float *features;   /* [rows][dims] */
    int32_t *clusters; /* [rows][concepts] in the run's proxies; NULL without any */
    /* NULL, or [rows][concepts]: the values under another binding of the proxies that ties. */
    int32_t *rebound;
    bool bound; /* the paper's proxies say which concept is which */
} ns_observations;

/* Collective. A run without proxies has no bindings, and its naming is not read. */
ns_observations ns_observe(const ns_classifier *classifier, const ns_context *context,
                           const ns_dataset *dataset, const ns_naming *naming,
                           ns_bindings bindings);

void ns_observations_free(ns_observations *observations);

/* Of a row of the features. NS_PADDING for an absent object. */
static inline int32_t ns_image_at(const ns_observations *o, int64_t row)
{
    return row < o->train.rows ? o->train.image_of[row] : o->labelled.image_of[row - o->train.rows];
}

static inline int ns_value_at(const ns_observations *o, int concept, int32_t value)
{
    return o->knowledge->diagram.slot_first[concept] + value;
}

/* What a row is read as, numbered through. */
static inline int ns_read_as(const ns_observations *o, const ns_readings *readings, int64_t row,
                             int concept)
{
    return ns_value_at(o, concept, readings->values[row * o->concepts + concept]);
}

int ns_concept_of(const ns_observations *o, int value);

#endif
