/* Loads scene-graph data. Annotations are converted once to a cache that every rank maps. */
#ifndef NS_DATA_SCENES_LOAD_H
#define NS_DATA_SCENES_LOAD_H

#include "comm/comm.h"
#include "data/scenes/scenes.h"
#include "data/scenes/settings.h"

/* Collective. Free it on failure too. The training split is never empty; the others may be. */
ns_status ns_scenes_load(ns_scenes *scenes, const ns_config *config, ns_comm *host, ns_error *err);

/* The same, of which an outline only asks whether the pictures are there, and renders few. */
ns_status ns_scenes_load_to_depth(ns_scenes *scenes, const ns_config *config, ns_data_depth depth,
                                  ns_comm *host, ns_error *err);

/* Not collective, and keeps no cache. Reads new scenes into NS_TEST from one file: in the coco
 * format they have annotated entities, in the detections format detected ones. Names outside the
 * vocabulary are dropped and counted. `features` is a .npy with a row for each annotation or
 * detection, or NULL. Of the config, only the limits and the keys for faults count. The
 * scenes are mapped from a temporary file. Free it on failure too. */
ns_status ns_scenes_read_new(ns_scenes *scenes, const char *path, const char *features,
                             const ns_scene_vocabulary *vocabulary, const ns_config *config,
                             ns_error *err);

#endif
