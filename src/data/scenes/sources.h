/* Finds a data set's files. */
#ifndef NS_DATA_SCENES_SOURCES_H
#define NS_DATA_SCENES_SOURCES_H

#include "data/scenes/formats/format.h"

typedef struct {
    char *paths[NS_SOURCES]; /* absolute; NULL where there is none */
    uint64_t key;            /* of their paths and of the settings */
} ns_sources;

/* Refuses a key that names a file which the format would not read. Free them on failure too. */
ns_status ns_sources_find(ns_sources *sources, const ns_scene_format *format,
                          const ns_scene_settings *settings, ns_error *err);
void ns_sources_free(ns_sources *sources);

#endif
