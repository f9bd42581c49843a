#include "neurorule/eval/overlaps.h"

#include <assert.h>

#include "core/memory.h"

/* The area that two boxes share. A box shares its whole area with itself. */
static double shared_area(const float *a, const float *b, double extra_side)
{
    double width = (double)NS_MIN(a[2], b[2]) - NS_MAX(a[0], b[0]) + extra_side;
    double height = (double)NS_MIN(a[3], b[3]) - NS_MAX(a[1], b[1]) + extra_side;
    return width > 0 && height > 0 ? width * height : 0;
}

static void measure_boxes(ns_overlaps *overlaps, const ns_entity *gts, const ns_entity *predictions,
                          double extra_side)
{
    for (int t = 0; t < overlaps->gt_count; t++)
        overlaps->gt_areas[t] = shared_area(gts[t].box, gts[t].box, extra_side);
    for (int i = 0; i < overlaps->predictions; i++) {
        const float *box = predictions[i].box;
        double *shared = overlaps->shared + (int64_t)i * overlaps->gt_count;
        overlaps->predicted_areas[i] = shared_area(box, box, extra_side);
        for (int t = 0; t < overlaps->gt_count; t++)
            shared[t] = shared_area(box, gts[t].box, extra_side);
    }
}

/* One pass, by runs of pixels on which neither map changes. */
static void measure_masks(ns_overlaps *overlaps, const ns_mask_maps *masks, int64_t pixels)
{
    for (int64_t begin = 0, end = 0; begin < pixels; begin = end) {
        int32_t t = masks->gt[begin], i = masks->predicted[begin];
        assert(t < overlaps->gt_count && i < overlaps->predictions);
        while (end < pixels && masks->gt[end] == t && masks->predicted[end] == i)
            end++;
        double run = (double)(end - begin);
        if (t >= 0)
            overlaps->gt_areas[t] += run;
        if (i >= 0)
            overlaps->predicted_areas[i] += run;
        if (t >= 0 && i >= 0)
            overlaps->shared[(int64_t)i * overlaps->gt_count + t] += run;
    }
}

ns_overlaps ns_overlaps_measure(const ns_scene *gt, const ns_entities *predicted,
                                const ns_mask_maps *masks, double extra_side)
{
    int gt_count = gt->annotated.count, predictions = predicted->count;
    ns_overlaps overlaps = {gt_count, predictions, NS_NEW(double, (int64_t)predictions *gt_count),
                            NS_NEW(double, gt_count), NS_NEW(double, predictions)};
    if (masks)
        measure_masks(&overlaps, masks, (int64_t)gt->width * gt->height);
    else
        measure_boxes(&overlaps, gt->annotated.list, predicted->list, extra_side);
    return overlaps;
}

void ns_overlaps_free(ns_overlaps *overlaps)
{
    free(overlaps->shared);
    free(overlaps->gt_areas);
    free(overlaps->predicted_areas);
    *overlaps = (ns_overlaps){0};
}

double ns_overlaps_iou(const ns_overlaps *overlaps, int prediction, int gt)
{
    double shared = overlaps->shared[(int64_t)prediction * overlaps->gt_count + gt];
    double both = overlaps->predicted_areas[prediction] + overlaps->gt_areas[gt];
    return shared > 0 ? shared / (both - shared) : 0;
}

static void match_all(bool *matches, const ns_overlaps *overlaps, const ns_entity *gts,
                      const ns_entity *predictions)
{
    for (int i = 0; i < overlaps->predictions; i++) {
        for (int t = 0; t < overlaps->gt_count; t++)
            *matches++ = predictions[i].category == gts[t].category &&
                         ns_overlaps_iou(overlaps, i, t) >= 0.5;
    }
}

static void match_best(bool *matches, const ns_overlaps *overlaps, const ns_entity *gts,
                       const ns_entity *predictions, bool one_to_one)
{
    struct candidate {
        double iou;
        bool *match;
    } *best_of_gt = NS_NEW(struct candidate, overlaps->gt_count);
    for (int i = 0; i < overlaps->predictions; i++) {
        int best = 0;
        double best_iou = 0;
        for (int t = 0; t < overlaps->gt_count; t++) {
            if (predictions[i].category != gts[t].category)
                continue;
            double iou = ns_overlaps_iou(overlaps, i, t);
            if (iou > best_iou) {
                best = t;
                best_iou = iou;
            }
        }
        bool *match = matches + (int64_t)i * overlaps->gt_count + best;
        if (!one_to_one && best_iou >= 0.5)
            *match = true;
        if (one_to_one && best_iou > NS_MAX(0.5, best_of_gt[best].iou))
            best_of_gt[best] = (struct candidate){best_iou, match};
    }
    for (int t = 0; t < overlaps->gt_count; t++) {
        if (best_of_gt[t].match)
            *best_of_gt[t].match = true;
    }
    free(best_of_gt);
}

bool *ns_match_entities(const ns_scene *gt, const ns_entities *predicted, const ns_mask_maps *masks,
                        ns_match_protocol protocol)
{
    const ns_entity *gts = gt->annotated.list;
    bool *matches = NS_NEW(bool, (int64_t)gt->annotated.count * predicted->count);
    bool vg = protocol == NS_PROTOCOL_VG;
    ns_overlaps overlaps = ns_overlaps_measure(gt, predicted, vg ? NULL : masks, vg ? 1 : 0);
    if (vg || protocol == NS_PROTOCOL_OPENPSG)
        match_all(matches, &overlaps, gts, predicted->list);
    else
        match_best(matches, &overlaps, gts, predicted->list, protocol == NS_PROTOCOL_SINGLEMPO);
    ns_overlaps_free(&overlaps);
    return matches;
}

bool *ns_match_by_identity(const ns_scene *gt, const ns_entities *predicted)
{
    int64_t count = gt->annotated.count;
    assert(predicted->count == count);
    bool *matches = ns_alloc(count * count, sizeof *matches);
    for (int i = 0; i < count; i++)
        matches[i * count + i] = predicted->list[i].category == gt->annotated.list[i].category;
    return matches;
}
