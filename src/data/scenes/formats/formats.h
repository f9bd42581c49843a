/* The table of formats, and the order in which a data set's files are read. */
#ifndef NS_DATA_SCENES_FORMATS_FORMATS_H
#define NS_DATA_SCENES_FORMATS_FORMATS_H

#include "data/scenes/formats/format.h"

extern const ns_scene_format *const ns_scene_formats[NS_SCENE_FORMATS];

/* Reads all of the builder's sources, and finalizes it. Fails on faults, or if there is nothing to
 * use. Without a format there are only detections. */
ns_status ns_scene_builder_read(ns_scene_builder *builder, const ns_scene_format *format,
                                ns_error *err);

#endif
