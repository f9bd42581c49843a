/* The vision.* keys but for the network's sizes, which vision/mask2former/sizes.h has. */
#ifndef NS_NEURORULE_VISION_SETTINGS_H
#define NS_NEURORULE_VISION_SETTINGS_H

#include "io/images/levels.h"
#include "vision/mask2former/sizes.h"

typedef enum { NS_VISION_NONE, NS_VISION_MASK2FORMER } ns_vision_model;
#define NS_VISION_MODEL_NAMES "none, mask2former"

typedef struct {
    ns_vision_model model;
    const char *weights; /* a folder, or ""; it belongs to the config */
    ns_extent size;      /* to which images are resized; 0 unless the key has one or two sides */
    float lr_scale, backbone_lr_scale; /* a backbone at 0 is frozen */
    bool frozen;                       /* all of it */
    float drop_path;
    int points; /* at which masks are compared */
    bool recompute;
    float threshold; /* that a detection's class probability must exceed */
    /* Keys of the data, for the caller to set. */
    int max_detections;
    ns_sample_levels levels;
} ns_vision_settings;

extern const ns_key ns_vision_keys[];

/* The config also has ns_mask2former_keys. */
ns_vision_settings ns_vision_settings_from(const ns_config *config);

static inline bool ns_has_vision(const ns_vision_settings *settings)
{
    return settings->model != NS_VISION_NONE;
}

#endif
