#include "data/scenes/formats/formats.h"

#include "data/scenes/builder/finalize.h"
#include "data/scenes/builder/write.h"
#include "data/scenes/formats/detections.h"

/* They come from no file and need no builder (planted.h). */
static const ns_scene_format planted = {0};

const ns_scene_format *const ns_scene_formats[NS_SCENE_FORMATS] = {
    [NS_VRD_FORMAT] = &ns_vrd_format,
    [NS_PSG_FORMAT] = &ns_psg_format,
    [NS_VISUAL_GENOME_FORMAT] = &ns_visual_genome_format,
    [NS_VG150_FORMAT] = &ns_vg150_format,
    [NS_COCO_FORMAT] = &ns_coco_format,
    [NS_PLANTED_FORMAT] = &planted,
    [NS_RENDERED_FORMAT] = &ns_rendered_format,
    [NS_GQA_FORMAT] = &ns_gqa_format,
};

ns_status ns_scene_builder_read(ns_scene_builder *builder, const ns_scene_format *format,
                                ns_error *err)
{
    if (format)
        NS_TRY(format->read(builder, err));
    if (builder->sources[NS_SOURCE_REGIONS])
        NS_TRY(ns_read_regions(builder, err));
    if (builder->sources[NS_SOURCE_DETECTIONS])
        NS_TRY(ns_read_detections(builder, err));
    NS_TRY(ns_scene_builder_finalize(builder, err));
    /* With faults, go through the scenes all the same, so that the diagnostics are complete. */
    if (ns_diagnostics_faults(builder->diagnostics) > 0)
        NS_TRY(ns_scene_builder_write(builder, NULL, 0, err));
    return ns_diagnostics_check(builder->diagnostics, err);
}
