/* Turns a builder's annotations into the scenes of a store, one image at a time. */
#ifndef NS_DATA_SCENES_BUILDER_WRITE_H
#define NS_DATA_SCENES_BUILDER_WRITE_H

#include "data/scenes/builder/builder.h"

/* Clips, limits, merges and matches each scene, and finds its features. It adds no faults. */
ns_status ns_scene_builder_write(ns_scene_builder *builder, FILE *out, uint64_t key, ns_error *err);

#endif
