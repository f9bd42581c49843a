/* What needs the whole data set: unknown sizes, the scale of boxes, whether there are masks, and
 * the splits that no file gives. */
#ifndef NS_DATA_SCENES_BUILDER_FINALIZE_H
#define NS_DATA_SCENES_BUILDER_FINALIZE_H

#include "data/scenes/builder/builder.h"

/* Fails if there is nothing to use, unless the diagnostics have faults that say more. */
ns_status ns_scene_builder_finalize(ns_scene_builder *builder, ns_error *err);

#endif
