/* Images that the classifier, read as an energy model, finds likely: persistent Langevin chains.
 *
 * Every rank holds the whole buffer. A step takes the next stretch of it, one chain for each
 * image of the global batch; the ranks share them, and gather what has become of them. */
#ifndef NS_GROUNDING_METHODS_NEGATIVES_H
#define NS_GROUNDING_METHODS_NEGATIVES_H

#include "grounding/classifier.h"
#include "train/loop.h"

typedef struct {
    const ns_classifier *classifier;
    const int32_t *first;  /* device, as in kernels/grounding/energy.h */
    ns_comm *comm;         /* over device memory */
    int64_t count, stride; /* chains in the buffer, and at most in a step */
    int steps;
    float step_size, noise, restart;

    ns_arena *device_memory;
    float *buffer, *moved; /* device; the second is [ranks][micro_steps][rows] images */
    ns_tape probe;
} ns_negatives;

/* For settings filled in up to device_memory. The buffer starts as uniform noise, and joins the
 * checkpoint. */
void ns_negatives_open(ns_negatives *negatives, ns_checkpoint *checkpoint, uint64_t key);
void ns_negatives_close(ns_negatives *negatives);

/* This micro-batch's share, with its pixels and owners; it keys the tape's dropout. Collective in
 * the last micro-batch. */
ns_classifier_output ns_negatives_draw(ns_negatives *negatives, ns_tape *tape,
                                       const ns_batch *batch);

/* A loss on a sight's logits (kernels/grounding/energy.h). A tape without a step takes the sum. */
void ns_energy_loss(ns_tape *tape, const ns_classifier_output *output, const int32_t *first,
                    int concepts, float linear, float square);

#endif
