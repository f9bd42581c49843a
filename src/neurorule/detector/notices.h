/* What the log says of a detector's labels, and of the detections that a model did not get. */
#ifndef NS_NEURORULE_DETECTOR_NOTICES_H
#define NS_NEURORULE_DETECTOR_NOTICES_H

#include "core/text_map.h"
#include "neurorule/detector/settings.h"

/* The labels that get another name, and all that get none. The map is that of class_map.h. */
void ns_log_class_map(const int32_t *map, ns_names labels, ns_names classes);

typedef struct {
    int64_t *unmapped; /* [labels] detections */
    int64_t surplus;
    int64_t images_without_pairs;
} ns_detection_tally;

void ns_log_detection_tally(const ns_detection_tally *tally, ns_names labels,
                            const ns_detector_settings *settings);

#endif
