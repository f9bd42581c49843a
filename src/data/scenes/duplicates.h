/* Finds the scenes that show one picture. */
#ifndef NS_DATA_SCENES_DUPLICATES_H
#define NS_DATA_SCENES_DUPLICATES_H

#include "data/scenes/image_scan.h"

/* Both are by scene, through training, validation and test in turn. The caller frees them. */
typedef struct {
    int32_t *first;     /* the earliest scene of the same picture */
    uint64_t *contents; /* as in ns_scenes */
} ns_scene_twins;

/* Twins name one file, or have the same pixels. Without sightings, equal annotated entities stand
 * in for the pixels. */
ns_scene_twins ns_find_twins(const ns_scenes *scenes, const ns_scene_sighting *sightings);

#endif
