/* Reads the JSON fields that several formats have. What is missing or malformed is a fault, and
 * gives NULL, −1 or false. A number may stand in quotes. */
#ifndef NS_DATA_SCENES_BUILDER_FIELDS_H
#define NS_DATA_SCENES_BUILDER_FIELDS_H

#include "data/scenes/builder/builder.h"

/* Moves the place to list[index], which must be an object. */
bool ns_scene_builder_enter(ns_scene_builder *builder, const char *list, int64_t index,
                            const ns_json_value *record);

const ns_json_value *ns_scene_builder_field(ns_scene_builder *builder, const ns_json_value *record,
                                            const char *key, ns_json_type type);

/* A field that may be absent. */
const ns_json_value *ns_scene_builder_option(ns_scene_builder *builder, const ns_json_value *record,
                                             const char *key, ns_json_type type);

/* A string or a number. */
const char *ns_scene_builder_id(ns_scene_builder *builder, const ns_json_value *record,
                                const char *key);

/* A whole number from 0 to 2^31 − 1. `what` names the value, which may be NULL. */
int32_t ns_scene_builder_whole(ns_scene_builder *builder, const ns_json_value *value,
                               const char *what);

/* The number of a class or predicate, from 0. */
int ns_scene_builder_category(ns_scene_builder *builder, const ns_json_value *value,
                              const char *what, const ns_raw_names *names);

/* A number that is finite as a float. */
bool ns_scene_builder_real(ns_scene_builder *builder, const ns_json_value *record, const char *key,
                           float *value);

/* The four numbers of "bbox" as they stand; and turned from x, y, w, h into corners. */
const float *ns_scene_builder_bbox(ns_scene_builder *builder, const ns_json_value *record,
                                   float box[4]);
const float *ns_scene_builder_xywh(ns_scene_builder *builder, const ns_json_value *record,
                                   float box[4]);

/* These read optional fields: "width" and "height"; "iscrowd"; "features". */
void ns_scene_builder_size(ns_scene_builder *builder, const ns_json_value *record,
                           ns_raw_image *image);
bool ns_scene_builder_crowd(ns_scene_builder *builder, const ns_json_value *record);
int32_t ns_scene_builder_features(ns_scene_builder *builder, const ns_json_value *record);

#endif
