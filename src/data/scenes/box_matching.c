#include "data/scenes/box_matching.h"

#include <math.h>

#define MATCHING_IOU 0.5f

float ns_box_match(const float a[4], const float b[4])
{
    if (a[0] == b[0] && a[1] == b[1] && a[2] == b[2] && a[3] == b[3])
        return 1;
    float shared = fmaxf(fminf(a[2], b[2]) - fmaxf(a[0], b[0]), 0) *
                   fmaxf(fminf(a[3], b[3]) - fmaxf(a[1], b[1]), 0);
    float both = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared;
    return shared > 0 && shared >= MATCHING_IOU * both ? shared / both : 0;
}

void ns_match_detections(ns_entity *detections, int count, const ns_entities *annotated)
{
    bool taken[NS_MAX_ENTITIES] = {false};
    for (ns_entity *detection = detections; detection < detections + count; detection++) {
        float best = 0;
        detection->match = -1;
        for (int a = 0; a < annotated->count; a++) {
            float iou = taken[a] ? 0 : ns_box_match(detection->box, annotated->list[a].box);
            if (iou > best) {
                best = iou;
                detection->match = a;
            }
        }
        if (detection->match >= 0)
            taken[detection->match] = true;
    }
}
