/* The readers of scene annotations. Each is one file and one row of the table in
 * data/scenes/scenes.c. */
#ifndef NS_DATA_SCENES_FORMATS_FORMATS_H
#define NS_DATA_SCENES_FORMATS_FORMATS_H

#include "data/scenes/builder/builder.h"

/* A file that a format reads: where its key says, or else under its usual names in data.dir. */
typedef struct {
    bool used, required;
    const char *usual[6];
} ns_source_rule;

#define NS_REQUIRED(...) \
    {                    \
        true, true,      \
        {                \
            __VA_ARGS__  \
        }                \
    }
#define NS_OPTIONAL(...) \
    {                    \
        true, false,     \
        {                \
            __VA_ARGS__  \
        }                \
    }

typedef struct {
    ns_status (*read)(ns_scene_builder *builder, ns_error *err);
    ns_source_rule sources[NS_SOURCES];
} ns_scene_format;

extern const ns_scene_format ns_vrd_format, ns_psg_format, ns_visual_genome_format, ns_vg150_format,
    ns_coco_format, ns_rendered_format;

/* Reads all of the draft's sources, and settles splits, sizes and masks. Fails on faults, or if
 * there is nothing to use. Without a format there are only detections. */
ns_status ns_scene_builder_read(ns_scene_builder *builder, const ns_scene_format *format,
                                ns_error *err);

/* Once sizes are settled and before splits are carved: notes boxes that are not in pixels. */
void ns_scene_builder_check_scales(ns_scene_builder *builder);

/* Adds the boxes that bring features to annotated entities. */
ns_status ns_read_regions(ns_scene_builder *builder, ns_error *err);

/* Adds the detections to the draft's images; for new scenes, adds the images too. */
ns_status ns_read_detections(ns_scene_builder *builder, ns_error *err);

/* Generates all scenes into a store. */
ns_status ns_write_planted(const ns_config *config, FILE *out, ns_error *err);

/* Shared by visual_genome and vg150: the vocabulary of a VG-SGG dictionary, and the images of
 * image_data.json in its order, but for the NULL-terminated ids. */
ns_status ns_read_vg_dictionary(ns_scene_builder *builder, ns_error *err);
ns_status ns_read_vg_images(ns_scene_builder *builder, const char *const *skipped, ns_error *err);

/* Where an image's file lies, given the URL it was published under, or NULL. */
void ns_set_vg_image(ns_scene_builder *builder, int32_t image, const char *url);

#endif
