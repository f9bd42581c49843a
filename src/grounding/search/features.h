/* The search's features of an image: whitened principal components of a pretrained backbone's
 * output, of the user's vector, or else of its oriented gradients. No label shapes them. */
#ifndef NS_GROUNDING_SEARCH_FEATURES_H
#define NS_GROUNDING_SEARCH_FEATURES_H

#include "comm/comm.h"
#include "data/images/dataset.h"

typedef struct {
    const ns_image_set *source;
    int inputs, dims, threads;
    float *mean;    /* [inputs] */
    float *axes;    /* [dims][inputs], with the inputs' scales and the whitening */
    float *spreads; /* [dims] the deviation that whitening took from each component */
} ns_search_features;

/* Not collective: every rank finds the same. It borrows the split, and gives at most `dims`
 * components, from the first few thousand of images[count]. */
ns_search_features ns_search_features_fit(ns_backend *backend, const ns_split *split,
                                          const int32_t *images, int count, int dims, uint64_t key);
void ns_search_features_free(ns_search_features *features);

/* Fills x[count][dims + 1]. The last of a row is 1, so that a linear map has its bias. */
void ns_search_features_of(const ns_search_features *features, const int32_t *images, int64_t count,
                           float *x);

#endif
