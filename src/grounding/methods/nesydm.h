/* NeSyDM (van Krieken et al., NeurIPS 2025): a masked diffusion over an example's slots, so that
 * they need not be independent. kernels/grounding/diffusion.h has the formulas.
 *
 * Its early stopping is the EGP paper's (Appendix B.5): keep the epoch around which the fewest
 * validation examples changed their predicted symbols. That reads no true concept. */
#ifndef NS_GROUNDING_METHODS_NESYDM_H
#define NS_GROUNDING_METHODS_NESYDM_H

#include "grounding/predictions.h"
#include "train/loop.h"

#define NS_STABILITY_WINDOW 5

typedef struct {
    const ns_vocabulary *vocabulary;
    const ns_split *validation;
    int32_t *predicted; /* [examples][slots] at the last validation */
    struct {
        double changes[NS_STABILITY_WINDOW]; /* the shares of examples, newest first; 1 at first */
        double kept_change, best_accuracy;
    } history;
} ns_stability;

/* It joins the checkpoint, so it must not move afterwards. */
void ns_stability_open(ns_stability *stability, const ns_vocabulary *vocabulary,
                       const ns_split *validation, ns_checkpoint *checkpoint,
                       ns_arena *host_memory);

/* Call the two in turn at each validation. A constant predictor is stable too, so epochs below 90%
 * of the best label accuracy so far do not count. The earliest wins a tie. */
void ns_stability_observe(ns_stability *stability, const ns_predictions *predictions);
bool ns_stability_prefers(ns_stability *stability, ns_validation now, const ns_validation *kept);

#endif
