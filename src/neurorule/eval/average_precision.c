#include "neurorule/eval/average_precision.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"

enum { MAX_PER_CLASS = 100, RECALL_STEPS = 100 };

typedef struct ns_ap_detection {
    float score;
    int32_t category, scene;
    uint32_t place : 31, hit : 1;
} detection;

static int by_class_then_rank(const void *left, const void *right)
{
    const detection *a = left, *b = right;
    if (a->category != b->category)
        return a->category < b->category ? -1 : 1;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    if (a->scene != b->scene)
        return a->scene < b->scene ? -1 : 1;
    return (int)a->place - (int)b->place;
}

ns_ap_tally ns_ap_tally_new(int classes)
{
    return (ns_ap_tally){.classes = classes, .gt_counts = NS_NEW(int64_t, classes)};
}

void ns_ap_tally_free(ns_ap_tally *tally)
{
    free(tally->gt_counts);
    free(tally->detections);
    *tally = (ns_ap_tally){0};
}

/* The unclaimed GT of highest IoU ≥ 0.5, or −1. Of equals, COCO takes the last. */
static int best_gt(const ns_overlaps *overlaps, const ns_entity *gts, const bool *claimed,
                   detection found)
{
    int best = -1;
    double best_iou = 0.5;
    for (int t = 0; t < overlaps->gt_count; t++) {
        if (gts[t].category != found.category || gts[t].crowd || claimed[t])
            continue;
        double iou = ns_overlaps_iou(overlaps, found.place, t);
        if (iou >= best_iou) {
            best = t;
            best_iou = iou;
        }
    }
    return best;
}

static bool lies_in_a_crowd(const ns_overlaps *overlaps, const ns_entity *gts, detection found)
{
    const double *shared = overlaps->shared + (int64_t)found.place * overlaps->gt_count;
    for (int t = 0; t < overlaps->gt_count; t++) {
        if (gts[t].crowd && gts[t].category == found.category && shared[t] > 0 &&
            2 * shared[t] >= overlaps->predicted_areas[found.place])
            return true;
    }
    return false;
}

void ns_ap_add(ns_ap_tally *tally, int32_t index, const ns_scene *gt, const ns_entities *predicted,
               const ns_mask_maps *masks)
{
    const ns_entity *gts = gt->annotated.list;
    for (int t = 0; t < gt->annotated.count; t++)
        tally->gt_counts[gts[t].category] += !gts[t].crowd;

    detection *ranked = NS_NEW(detection, predicted->count);
    for (int i = 0; i < predicted->count; i++) {
        const ns_entity *entity = &predicted->list[i];
        /* A NaN would leave the order to qsort. */
        float score = isnan(entity->score) ? -INFINITY : entity->score;
        ranked[i] = (detection){score, entity->category, index, (uint32_t)i, false};
    }
    qsort(ranked, (size_t)predicted->count, sizeof *ranked, by_class_then_rank);

    ns_overlaps overlaps = ns_overlaps_measure(gt, predicted, masks, 0);
    bool *claimed = NS_NEW(bool, gt->annotated.count);
    for (int i = 0; i < predicted->count; i++) {
        detection found = ranked[i];
        if (i >= MAX_PER_CLASS && ranked[i - MAX_PER_CLASS].category == found.category)
            continue;
        int best = best_gt(&overlaps, gts, claimed, found);
        found.hit = best >= 0;
        if (found.hit)
            claimed[best] = true;
        else if (lies_in_a_crowd(&overlaps, gts, found))
            continue;
        NS_GROW(tally->detections, tally->count);
        tally->detections[tally->count++] = found;
    }
    free(claimed);
    ns_overlaps_free(&overlaps);
    free(ranked);
}

/* Every rank's detections, in a list that the caller frees. */
static detection *gather_detections(const ns_ap_tally *tally, ns_comm *host, int64_t *total)
{
    int64_t *counts = NS_NEW(int64_t, host->size), block = 1;
    counts[host->rank] = tally->count;
    host->all_gather(host, counts, sizeof *counts);
    for (int rank = 0; rank < host->size; rank++)
        block = NS_MAX(block, counts[rank]);
    detection *all = NS_NEW(detection, block * host->size);
    if (tally->count > 0)
        memcpy(all + block * host->rank, tally->detections, (size_t)tally->count * sizeof *all);
    host->all_gather(host, all, (size_t)block * sizeof *all);
    *total = 0;
    for (int rank = 0; rank < host->size; *total += counts[rank++])
        memmove(all + *total, all + block * rank, (size_t)counts[rank] * sizeof *all);
    free(counts);
    return all;
}

/* The mean, over recalls r = 0, 0.01, ..., 1, of the best precision at a recall of r or more. */
static double class_precision(const detection *ranked, int64_t count, int64_t gt_count)
{
    int64_t hits = 0;
    for (int64_t i = 0; i < count; i++)
        hits += ranked[i].hit;
    double sum = 0, best = 0;
    for (int step = RECALL_STEPS; step >= 0; step--) {
        /* Rounded as in COCO's code, where a recall of 7/20 falls just short of 35 × 0.01. */
        double level = step * 0.01;
        for (; count > 0 && (double)hits / (double)gt_count >= level; hits -= ranked[--count].hit)
            best = NS_MAX(best, (double)hits / (double)count);
        sum += best;
    }
    return sum / (RECALL_STEPS + 1);
}

double ns_ap50(const ns_ap_tally *tally, ns_comm *host)
{
    int64_t *gt_counts = ns_duplicate(tally->gt_counts, tally->classes, sizeof *gt_counts), total;
    host->all_reduce(host, gt_counts, tally->classes, NS_I64);
    detection *all = gather_detections(tally, host, &total);
    qsort(all, (size_t)total, sizeof *all, by_class_then_rank);

    double sum = 0;
    int present = 0;
    int64_t end = 0;
    for (int category = 0; category < tally->classes; category++) {
        int64_t begin = end;
        while (end < total && all[end].category == category)
            end++;
        if (gt_counts[category] > 0) {
            sum += class_precision(all + begin, end - begin, gt_counts[category]);
            present++;
        }
    }
    free(all);
    free(gt_counts);
    return present ? sum / present : NAN;
}
