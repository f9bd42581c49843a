/* The network that gives a picture a distribution q over the values of each concept. Its outputs
 * are those of the concepts side by side. */
#ifndef NS_GROUNDING_CLASSIFIER_H
#define NS_GROUNDING_CLASSIFIER_H

#include "core/config.h"
#include "logic/vocabulary.h"
#include "nn/net.h"

extern const ns_key ns_classifier_keys[];

/* Declared, not yet built. Only the shape of `like` is read. Free it on failure too. */
ns_status ns_classifier_declare(ns_net *net, const ns_config *config, const ns_pictures *like,
                                const ns_vocabulary *vocabulary, ns_error *err);

/* ln q of each concept, from the network's outputs. The list lasts until the tape restarts. */
ns_tensor **ns_concept_beliefs(ns_tape *tape, const ns_vocabulary *vocabulary, ns_tensor *logits);

/* Collective. ln q for every picture, [pictures][values of all concepts]; the caller frees it. */
float *ns_classify(const ns_net *classifier, const ns_vocabulary *vocabulary,
                   const ns_context *context, const ns_pictures *pictures);

/* Fills beliefs[diagram.width] with ln q of an example's pictures[objects]. */
void ns_example_beliefs(const ns_vocabulary *vocabulary, const float *log_q,
                        const int32_t *pictures, float *beliefs);

#endif
