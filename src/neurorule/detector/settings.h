/* The detector.* keys. */
#ifndef NS_NEURORULE_DETECTOR_SETTINGS_H
#define NS_NEURORULE_DETECTOR_SETTINGS_H

#include "core/config.h"
#include "io/images/levels.h"

/* Texts belong to the config. */
typedef struct {
    const char *weights; /* a folder, or "" */
    const char *aliases; /* a file, or "" */
    float threshold;     /* that a detection's class probability must exceed */
    /* Keys of the data. */
    int max_detections;
    ns_sample_levels levels;
} ns_detector_settings;

extern const ns_key ns_detector_keys[];

ns_detector_settings ns_detector_settings_from(const ns_config *config);

#endif
