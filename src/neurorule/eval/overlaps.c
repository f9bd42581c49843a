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

static void measure_boxes(ns_overlaps *overlaps, const ns_entity *truths,
                          const ns_entity *predictions, double extra_side)
{
    for (int t = 0; t < overlaps->truths; t++)
        overlaps->true_areas[t] = shared_area(truths[t].box, truths[t].box, extra_side);
    for (int i = 0; i < overlaps->predictions; i++) {
        const float *box = predictions[i].box;
        double *shared = overlaps->shared + (int64_t)i * overlaps->truths;
        overlaps->predicted_areas[i] = shared_area(box, box, extra_side);
        for (int t = 0; t < overlaps->truths; t++)
            shared[t] = shared_area(box, truths[t].box, extra_side);
    }
}

/* One pass, by runs of pixels on which neither map changes. */
static void measure_masks(ns_overlaps *overlaps, const ns_mask_maps *masks, int64_t pixels)
{
    for (int64_t begin = 0, end = 0; begin < pixels; begin = end) {
        int32_t t = masks->truth[begin], i = masks->predicted[begin];
        assert(t < overlaps->truths && i < overlaps->predictions);
        while (end < pixels && masks->truth[end] == t && masks->predicted[end] == i)
            end++;
        double run = (double)(end - begin);
        if (t >= 0)
            overlaps->true_areas[t] += run;
        if (i >= 0)
            overlaps->predicted_areas[i] += run;
        if (t >= 0 && i >= 0)
            overlaps->shared[(int64_t)i * overlaps->truths + t] += run;
    }
}

ns_overlaps ns_overlaps_measure(const ns_scene *truth, const ns_entities *predicted,
                                const ns_mask_maps *masks, double extra_side)
{
    int truths = truth->annotated.count, predictions = predicted->count;
    ns_overlaps overlaps = {truths, predictions, NS_NEW(double, (int64_t)predictions *truths),
                            NS_NEW(double, truths), NS_NEW(double, predictions)};
    if (masks)
        measure_masks(&overlaps, masks, (int64_t)truth->width * truth->height);
    else
        measure_boxes(&overlaps, truth->annotated.list, predicted->list, extra_side);
    return overlaps;
}

void ns_overlaps_free(ns_overlaps *overlaps)
{
    free(overlaps->shared);
    free(overlaps->true_areas);
    free(overlaps->predicted_areas);
    *overlaps = (ns_overlaps){0};
}

double ns_overlaps_iou(const ns_overlaps *overlaps, int prediction, int truth)
{
    double shared = overlaps->shared[(int64_t)prediction * overlaps->truths + truth];
    double both = overlaps->predicted_areas[prediction] + overlaps->true_areas[truth];
    return shared > 0 ? shared / (both - shared) : 0;
}

static void match_all(bool *matches, const ns_overlaps *overlaps, const ns_entity *truths,
                      const ns_entity *predictions)
{
    for (int i = 0; i < overlaps->predictions; i++) {
        for (int t = 0; t < overlaps->truths; t++)
            *matches++ = predictions[i].category == truths[t].category &&
                         ns_overlaps_iou(overlaps, i, t) >= 0.5;
    }
}

static void match_best(bool *matches, const ns_overlaps *overlaps, const ns_entity *truths,
                       const ns_entity *predictions, bool one_to_one)
{
    struct holder {
        double iou;
        bool *match;
    } *holders = NS_NEW(struct holder, overlaps->truths);
    for (int i = 0; i < overlaps->predictions; i++) {
        int best = 0;
        double best_iou = 0;
        for (int t = 0; t < overlaps->truths; t++) {
            if (predictions[i].category != truths[t].category)
                continue;
            double iou = ns_overlaps_iou(overlaps, i, t);
            if (iou > best_iou) {
                best = t;
                best_iou = iou;
            }
        }
        bool *match = matches + (int64_t)i * overlaps->truths + best;
        if (!one_to_one && best_iou >= 0.5)
            *match = true;
        if (one_to_one && best_iou > NS_MAX(0.5, holders[best].iou))
            holders[best] = (struct holder){best_iou, match};
    }
    for (int t = 0; t < overlaps->truths; t++) {
        if (holders[t].match)
            *holders[t].match = true;
    }
    free(holders);
}

bool *ns_match_entities(const ns_scene *truth, const ns_entities *predicted,
                        const ns_mask_maps *masks, ns_match_protocol protocol)
{
    const ns_entity *truths = truth->annotated.list;
    bool *matches = NS_NEW(bool, (int64_t)truth->annotated.count * predicted->count);
    bool vg = protocol == NS_PROTOCOL_VG;
    ns_overlaps overlaps = ns_overlaps_measure(truth, predicted, vg ? NULL : masks, vg ? 1 : 0);
    if (vg || protocol == NS_PROTOCOL_OPENPSG)
        match_all(matches, &overlaps, truths, predicted->list);
    else
        match_best(matches, &overlaps, truths, predicted->list, protocol == NS_PROTOCOL_SINGLEMPO);
    ns_overlaps_free(&overlaps);
    return matches;
}

bool *ns_match_by_identity(const ns_scene *truth, const ns_entities *predicted)
{
    int64_t count = truth->annotated.count;
    assert(predicted->count == count);
    bool *matches = ns_alloc(count * count, sizeof *matches);
    for (int i = 0; i < count; i++)
        matches[i * count + i] = predicted->list[i].category == truth->annotated.list[i].category;
    return matches;
}
