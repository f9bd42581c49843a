/* The mapped file behind ns_scenes: the scenes one after another, their
 * offsets by split, all texts, and a trailer that ends in a CRC-32 of everything before. */
#ifndef NS_DATA_SCENES_STORE_H
#define NS_DATA_SCENES_STORE_H

#include <stdbool.h>
#include <stddef.h>

#include "core/mapping.h"
#include "data/scenes/diagnostics.h"
#include "data/split_id.h"

/* Raise it whenever the layout or what a reader makes of a file changes. */
#define NS_STORE_VERSION 6
#define NS_SCENE_SPLITS (NS_TEST + 1)

typedef struct {
    int64_t images, unrelated; /* the latter have no relation */
    int64_t entities, detections, matched;
    int64_t relations, annotated; /* distinct, and with their repeats */
    int64_t dropped[NS_DROP_KINDS];
} ns_scene_tally;

/* Followed by the losses, the annotated and the detected entities with their features, the
 * relations, the evidence and four texts. */
typedef struct {
    int32_t width, height, annotated, detected, relations;
} ns_stored_header;

/* Training never reads what is lost, so the fingerprint leaves it out. */
typedef struct {
    int32_t cut, lost, dropped[NS_DROP_KINDS];
} ns_stored_losses;

struct ns_scene_store {
    ns_mapping file;
    char *cache; /* the file's name, if it has one */
    const int64_t *offsets[NS_SCENE_SPLITS];
    const char **texts;
    ns_scene_tally tallies[NS_SCENE_SPLITS];
    ns_diagnostics diagnostics;
    bool carved[NS_SCENE_SPLITS]; /* nesy took the split from the training images */
    /* Once scenes are held out, the offsets point here and the tallies follow them. */
    int64_t *own_offsets[NS_SCENE_SPLITS];
};

#endif
