/* The masked diffusion of kernels/grounding/diffusion.h: its loss, and prediction by sampling. */
#ifndef NS_GROUNDING_METHODS_DIFFUSION_H
#define NS_GROUNDING_METHODS_DIFFUSION_H

#include "comm/comm.h"
#include "grounding/logic_ops.h"
#include "grounding/predictions.h"

typedef struct {
    const ns_vocabulary *vocabulary;
    ns_tensor *context; /* a parameter, [diagram.width][values of all concepts] */
    int candidates, samples, rounds;
    float beta, concept_weight;
} ns_diffusion;

/* Runs the kernel of that name, and returns its arguments with their outputs. */
ns_mask_concepts_args ns_mask_concepts(ns_tape *tape, const ns_concept_log_probs *log_probs,
                                       const ns_diffusion *diffusion);

/* The label's and the concepts' unmasking losses. */
void ns_diffusion_loss(ns_tape *tape, const ns_concept_log_probs *log_probs,
                       const ns_diffusion *diffusion);

/* Collective. Replaces the images' q by the frequencies in so many samples of each example,
 * and votes for their most frequent label. All examples use the same random numbers. One that lacks
 * an object that it needs keeps its q. */
void ns_diffusion_predict(const ns_knowledge *knowledge, const ns_tensor *weights, int samples,
                          const ns_context *context, const ns_split *split,
                          ns_predictions *predictions);

#endif
