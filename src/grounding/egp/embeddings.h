/* Embeddings that a proxy clusters in place of an encoder's. */
#ifndef NS_GROUNDING_EGP_EMBEDDINGS_H
#define NS_GROUNDING_EGP_EMBEDDINGS_H

#include "core/config.h"
#include "data/images/dataset.h"
#include "logic/vocabulary.h"

typedef struct {
    int dims;
    float *values; /* [images][dims]; NULL if an encoder has to make them */
} ns_embeddings;

/* Not collective. Those of the training images for one concept: from egp.proxy.embeddings, or
 * else the feature vectors that stand for the images. The caller frees the values, on failure
 * too. */
ns_status ns_embeddings_import(ns_embeddings *embeddings, const ns_config *config,
                               const ns_split *train, const ns_vocabulary *vocabulary, int concept,
                               ns_error *err);

#endif
