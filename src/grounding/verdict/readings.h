/* What a trained classifier reads in a sample of a split. A row is one object of an example. */
#ifndef NS_GROUNDING_VERDICT_READINGS_H
#define NS_GROUNDING_VERDICT_READINGS_H

#include "grounding/classifier.h"

typedef struct {
    int examples, objects, rows;
    int32_t *image_of; /* [rows] in the split; NS_PADDING for an absent object */
    float *log_q;      /* [rows][values of all concepts] */
    int32_t *values;   /* [rows][concepts] the likeliest; 0 for an absent object */
    int32_t *labels;   /* [examples][label_size]; NULL for lone images */
    bool *explained;   /* [examples] the values satisfy the label */
} ns_readings;

/* With room for so many examples, or for lone images if `labelled` is false. */
ns_readings ns_readings_new(const ns_knowledge *knowledge, int examples, bool labelled);

/* Fills `values` and `explained` from the rest. */
void ns_readings_decide(ns_readings *readings, const ns_knowledge *knowledge);

/* Collective. Of random examples with about so many images together. With `only_new`, each shows
 * an image that those before it do not. */
ns_readings ns_read_sample(const ns_classifier *classifier, const ns_context *context,
                           const ns_split *split, int images, bool only_new, uint64_t key);

/* Collective. Of images[count], each alone. */
ns_readings ns_read_images(const ns_classifier *classifier, const ns_context *context,
                           const ns_split *split, const int32_t *images, int count);

/* Collective. Of a few thousand images that have a concept label, withheld or not. */
ns_readings ns_read_labelled(const ns_classifier *classifier, const ns_context *context,
                             const ns_split *train);

/* first[rows]: it is the first row that shows its image. The caller frees it. */
bool *ns_first_showings(const ns_readings *readings);

void ns_readings_free(ns_readings *readings);

/* The probability of the value that a row is read as. */
double ns_confidence(const ns_readings *readings, const ns_vocabulary *vocabulary, int64_t row,
                     int concept);

#endif
