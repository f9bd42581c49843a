/* Finds the scenes that show one image. */
#ifndef NS_DATA_SCENES_DUPLICATES_H
#define NS_DATA_SCENES_DUPLICATES_H

#include "data/scenes/scan.h"

/* Both are by scene, through training, validation and test in turn. The caller frees them. */
typedef struct {
    int32_t *first;     /* the earliest scene of the same image */
    uint64_t *contents; /* as in ns_scenes */
} ns_scene_duplicates;

/* Duplicates name one file, or have the same pixels. Without scans, equal annotated entities stand
 * in for the pixels. */
ns_scene_duplicates ns_find_duplicates(const ns_scenes *scenes, const ns_scene_scan *scans);

#endif
