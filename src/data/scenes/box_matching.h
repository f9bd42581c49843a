/* Pairs boxes from a detector with annotated entities, at IoU ≥ 0.5 and whatever the classes. */
#ifndef NS_DATA_SCENES_BOX_MATCHING_H
#define NS_DATA_SCENES_BOX_MATCHING_H

#include "data/scenes/scenes.h"

/* The IoU of two boxes, or 0 if it is too low for a match. Equal boxes give 1, even empty ones. */
float ns_box_match(const float a[4], const float b[4]);

/* In order, each detection takes the free annotated entity that it overlaps most as its `match`. */
void ns_match_detections(ns_entity *detections, int count, const ns_entities *annotated);

#endif
