/* Where a store's bytes are kept: in the cache folder, or in a file without a name. */
#ifndef NS_DATA_SCENES_CACHE_H
#define NS_DATA_SCENES_CACHE_H

#include "data/scenes/sources.h"

/* Maps the cache of these sources, after making it if it is absent, damaged or stale. `verify`
 * reads it whole for its checksum, which one rank of a host can do for all. */
ns_status ns_cache_open(ns_scenes *scenes, const ns_config *config, const ns_scene_format *format,
                        const ns_sources *sources, bool verify, ns_error *err);

/* A file in that folder which is gone once it is closed and unmapped. NULL on failure. */
ns_status ns_scratch_open(FILE **file, const char *folder, ns_error *err);

#endif
