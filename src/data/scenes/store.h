/* The mapped file behind ns_scenes: the scenes one after another, their
 * offsets by split, all texts, and a trailer that ends in a CRC-32 of everything before. */
#ifndef NS_DATA_SCENES_STORE_H
#define NS_DATA_SCENES_STORE_H

#include "data/scenes/diagnostics.h"
#include "data/scenes/scenes.h"

/* Raise it whenever the layout or what a reader makes of a file changes. */
#define NS_STORE_VERSION 6
#define NS_SCENE_SPLITS (NS_TEST + 1)

typedef struct {
    int64_t images, unrelated; /* the latter have no relation */
    int64_t entities, detections, matched;
    int64_t relations, annotated; /* distinct, and with their repeats */
    int64_t dropped[NS_DROP_KINDS];
} ns_scene_tally;

void ns_tally_scene(ns_scene_tally *tally, const ns_scene *scene);

struct ns_scene_store {
    char *bytes; /* NULL until it is open */
    size_t size;
    char *cache; /* the file's name, if it has one */
    const int64_t *offsets[NS_SCENE_SPLITS];
    const char **texts;
    ns_scene_tally tallies[NS_SCENE_SPLITS];
    ns_diagnostics diagnostics;
    bool carved[NS_SCENE_SPLITS]; /* nesy took the split from the training images */
    /* Once scenes are held out, the offsets point here and the tallies follow them. */
    int64_t *dealt[NS_SCENE_SPLITS];
};

/* Set the members above the blank line and zero the rest. */
typedef struct {
    FILE *out; /* NULL discards the bytes. Its errors are left for its owner to find */
    uint64_t key;
    ns_scene_vocabulary vocabulary;
    int feature_size, stuff;
    bool has_detections, has_masks, has_evidence;
    ns_names folders[2]; /* that were absent and present; a change makes the store stale */
    ns_names images;     /* that were asked for their size; likewise */
    bool carved[NS_SCENE_SPLITS];

    int64_t size, *offsets[NS_SCENE_SPLITS];
    uint64_t hashes[NS_SCENE_SPLITS];
    uint32_t checksum;
    ns_scene_tally tallies[NS_SCENE_SPLITS];
} ns_store_writer;

void ns_store_add(ns_store_writer *writer, ns_split_id split, const ns_scene *scene);

/* Writes the rest and releases the writer. */
void ns_store_end(ns_store_writer *writer, const ns_diagnostics *diagnostics);

/* Fills in scenes, whose store exists but is not open, and replaces its findings. False, leaving
 * scenes alone, if the open file is stale, of another key or damaged; damage other than a cut, and
 * changed images, go unseen without `verify`. */
bool ns_store_map(ns_scenes *scenes, int file, uint64_t key, bool verify);

#endif
