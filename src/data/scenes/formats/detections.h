/* A detector's output in COCO's results format: an array or JSON lines, in any order. Regions are
 * the same without class and score. */
#ifndef NS_DATA_SCENES_FORMATS_DETECTIONS_H
#define NS_DATA_SCENES_FORMATS_DETECTIONS_H

#include "data/scenes/builder/builder.h"

/* Adds the boxes that bring features to annotated entities. */
ns_status ns_read_regions(ns_scene_builder *builder, ns_error *err);

/* Adds the detections to the builder's images; for new scenes, adds the images too. */
ns_status ns_read_detections(ns_scene_builder *builder, ns_error *err);

#endif
