/* The splits that a run sees. The store's go by ids and files; these keep images apart. */
#ifndef NS_DATA_SCENES_SPLITS_H
#define NS_DATA_SCENES_SPLITS_H

#include "comm/comm.h"
#include "data/scenes/scenes.h"
#include "data/scenes/settings.h"

/* Collective, once the store is open. Checks the images where they count, and splits the scenes
 * anew as data.overlap says. */
ns_status ns_scenes_hold_out(ns_scenes *scenes, const ns_scene_settings *settings, ns_comm *host,
                             ns_error *err);

#endif
