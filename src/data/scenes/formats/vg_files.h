/* The files and fields that raw Visual Genome shares with VG150 and GQA. */
#ifndef NS_DATA_SCENES_FORMATS_VG_FILES_H
#define NS_DATA_SCENES_FORMATS_VG_FILES_H

#include "data/scenes/builder/builder.h"

/* The vocabulary of a VG-SGG dictionary, or for GQA also of GQA-200's; and the images of
 * image_data.json in its order, but for the NULL-terminated ids. */
ns_status ns_read_vg_dictionary(ns_scene_builder *builder, ns_error *err);
ns_status ns_read_vg_images(ns_scene_builder *builder, const char *const *skipped, ns_error *err);

/* Adds an annotated entity with the object's x, y, w and h, and returns it. */
int32_t ns_add_vg_object(ns_scene_builder *builder, int32_t image, const ns_json_value *object,
                         int32_t word);

/* Where an image's file lies, given the URL it was published under, or NULL. */
void ns_set_vg_image(ns_scene_builder *builder, int32_t image, const char *url);

#endif
