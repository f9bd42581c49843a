/* The overlap of each predicted region with each of the ground truth (GT), and which match. */
#ifndef NS_NEURORULE_EVAL_OVERLAPS_H
#define NS_NEURORULE_EVAL_OVERLAPS_H

#include "data/scenes/scenes.h"

/* For each pixel of the image at its original size, its entity's place in the list, or −1. */
typedef struct {
    const int32_t *gt, *predicted; /* [height][width] */
} ns_mask_maps;

typedef struct {
    int gt_count, predictions;
    double *shared; /* [predictions][gt_count] */
    double *gt_areas, *predicted_areas;
} ns_overlaps;

/* Of the masks, or of the boxes if masks is NULL. A box's side is x2 − x1 + extra_side. */
ns_overlaps ns_overlaps_measure(const ns_scene *gt, const ns_entities *predicted,
                                const ns_mask_maps *masks, double extra_side);
void ns_overlaps_free(ns_overlaps *overlaps);

/* 0 for an empty union. */
double ns_overlaps_iou(const ns_overlaps *overlaps, int prediction, int gt);

typedef enum {
    NS_PROTOCOL_AUTO,      /* in a config alone: the data's own */
    NS_PROTOCOL_VG,        /* every GT of its class with IoU ≥ 0.5; boxes with sides + 1 */
    NS_PROTOCOL_OPENPSG,   /* the same for masks or plain boxes */
    NS_PROTOCOL_SGBENCH,   /* the best of those, the first of equals */
    NS_PROTOCOL_SINGLEMPO, /* that, if IoU > 0.5 and no other prediction fits the GT better */
} ns_match_protocol;
#define NS_PROTOCOL_NAMES "auto, vg, openpsg, sgbench, singlempo"

/* Whether a prediction matches a GT entity, as [predictions][gt_count], which the caller frees. */
bool *ns_match_entities(const ns_scene *gt, const ns_entities *predicted, const ns_mask_maps *masks,
                        ns_match_protocol protocol);

/* The same where prediction i has the region of GT i: it matches that alone, if their classes
 * agree. */
bool *ns_match_by_identity(const ns_scene *gt, const ns_entities *predicted);

#endif
