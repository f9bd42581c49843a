/* A data set's store as an entry of the cache. */
#ifndef NS_DATA_SCENES_CACHE_H
#define NS_DATA_SCENES_CACHE_H

#include "data/scenes/sources.h"

/* Maps the cache of these sources, after making it if it is absent, damaged or stale. `verify`
 * reads it whole for its checksum, which one rank of a host can do for all. */
ns_status ns_scene_cache_open(ns_scenes *scenes, const ns_scene_settings *settings,
                              const ns_sources *sources, bool verify, ns_error *err);

#endif
