/* A format of scene annotations: one file in this folder, and one row of the table in formats.c. */
#ifndef NS_DATA_SCENES_FORMATS_FORMAT_H
#define NS_DATA_SCENES_FORMATS_FORMAT_H

#include "data/scenes/builder/fields.h"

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
    ns_status (*read)(ns_scene_builder *builder, ns_error *err); /* NULL for planted scenes */
    ns_source_rule sources[NS_SOURCES];
} ns_scene_format;

extern const ns_scene_format ns_vrd_format, ns_psg_format, ns_visual_genome_format, ns_vg150_format,
    ns_coco_format, ns_rendered_format, ns_gqa_format;

#endif
