/* Average precision of detections at IoU 0.5, as COCO defines it. */
#ifndef NS_NEURORULE_EVAL_AVERAGE_PRECISION_H
#define NS_NEURORULE_EVAL_AVERAGE_PRECISION_H

#include "neurorule/eval/overlaps.h"

typedef struct {
    int classes;
    int64_t *gt_counts; /* [classes], without crowds */
    int64_t count;
    struct ns_ap_detection *detections;
} ns_ap_tally;

ns_ap_tally ns_ap_tally_new(int classes);
/* Accepts a zeroed tally. */
void ns_ap_tally_free(ns_ap_tally *tally);

/* Compares masks, or boxes if masks is NULL. The predictions may come in any order. `index`, the
 * scene's place in its split, orders equal scores. A prediction that matches no GT but has half its
 * area in a crowd of its class counts neither way. */
void ns_ap_add(ns_ap_tally *tally, int32_t index, const ns_scene *gt, const ns_entities *predicted,
               const ns_mask_maps *masks);

/* Collective. The mean over the classes that have ground truth, or NaN if none has. It does not
 * depend on which rank added which scene. */
double ns_ap50(const ns_ap_tally *tally, ns_comm *host);

#endif
