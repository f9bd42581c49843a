/* A classifier by prototypes. Each concept has four blocks of convolution, batch normalisation,
 * pooling and ReLU, and a value's logit is −‖e(x) − its prototype‖². */
#ifndef NS_GROUNDING_METHODS_EMBEDDER_H
#define NS_GROUNDING_METHODS_EMBEDDER_H

#include "grounding/classifier.h"
#include "tensor/collective_ops.h"

ns_status ns_embedder_declare(ns_classifier *classifier, int channels, ns_error *err);

/* With the kept prototypes and the running statistics. */
void ns_embedder_forward(const ns_classifier *classifier, ns_tape *tape,
                         ns_classifier_output *output);

/* e(x), [images][dims]. Peers and owners are as for ns_batch_norm. */
ns_tensor *ns_embed(const ns_classifier *classifier, int concept, ns_tape *tape, ns_peers peers,
                    ns_tensor *pixels, const int32_t *owners);

/* Both are [values][dims]. Inference reads the kept ones, which no optimiser changes. The free
 * ones are learned, for values without a labelled image. */
ns_tensor *ns_kept_prototypes(const ns_classifier *classifier, int concept);
ns_tensor *ns_free_prototypes(const ns_classifier *classifier, int concept);

#endif
