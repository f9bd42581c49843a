/* Writes and maps the file that store.h lays out. */
#ifndef NS_DATA_SCENES_STORE_FILE_H
#define NS_DATA_SCENES_STORE_FILE_H

#include "data/scenes/scenes.h"
#include "data/scenes/store.h"

void ns_tally_scene(ns_scene_tally *tally, const ns_scene *scene);

/* Set the members above the blank line and zero the rest. */
typedef struct {
    FILE *out; /* NULL discards the bytes. Its errors are left for its owner to find */
    uint64_t key;
    ns_scene_vocabulary vocabulary;
    int feature_size, stuff;
    bool has_detections, has_masks, has_evidence;
    ns_names folders[2];  /* that were absent and present; a change makes the store stale */
    ns_names image_files; /* that were asked for their size; likewise */
    bool carved[NS_SCENE_SPLITS];

    int64_t size, *offsets[NS_SCENE_SPLITS];
    uint64_t hashes[NS_SCENE_SPLITS];
    uint32_t checksum;
    ns_scene_tally tallies[NS_SCENE_SPLITS];
} ns_store_writer;

void ns_store_add(ns_store_writer *writer, ns_split_id split, const ns_scene *scene);

/* Writes the rest and releases the writer. */
void ns_store_end(ns_store_writer *writer, const ns_diagnostics *diagnostics);

/* Fills in scenes, whose store exists but is not open, and replaces its diagnostics. False, leaving
 * scenes alone, if the open file is stale, of another key or damaged; damage other than a cut, and
 * changed image files, go unseen without `verify`. */
bool ns_store_map(ns_scenes *scenes, int file, uint64_t key, bool verify);

#endif
