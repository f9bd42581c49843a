#include "data/scenes/builder/finalize.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "data/scenes/builder/box_scale.h"

/* By the id alone, so that an image keeps its split whatever the seed and the other images. */
static void carve(ns_scene_builder *builder, ns_split_id split, double share)
{
    for (int32_t i = 0; i < builder->image_count; i++) {
        if (builder->images[i].split == split)
            return;
    }
    builder->carved[split] = share > 0;
    for (int32_t i = 0; i < builder->image_count; i++) {
        ns_raw_image *image = &builder->images[i];
        double draw = ldexp((double)(ns_hash(split, image->id, strlen(image->id)) >> 11), -53);
        if (image->split == NS_TRAIN && draw < share)
            image->split = split;
    }
}

static void guess_sizes(ns_scene_builder *builder)
{
    for (int32_t i = 0; i < builder->image_count; i++) {
        ns_raw_image *image = &builder->images[i];
        ns_scene_builder_measure(builder, i);
        if (image->width == 0) {
            image->guessed_size = true;
            image->width = image->height = 1;
            builder->at = (ns_place){.file = image->file, .image = image->id};
            ns_scene_builder_note(builder, NS_FOUND_NO_SIZE,
                                  "no width and height, and no picture to give them");
        }
    }
    const ns_raw_entities *sets[] = {&builder->annotated, &builder->detected};
    for (int set = 0; set < 2; set++) {
        for (int32_t i = 0; i < sets[set]->count; i++) {
            const ns_raw_entity *own = &sets[set]->list[i];
            ns_raw_image *image = &builder->images[own->image];
            if (image->guessed_size) {
                image->width = NS_MAX(image->width, (int)ceilf(own->entity.box[2]));
                image->height = NS_MAX(image->height, (int)ceilf(own->entity.box[3]));
            }
        }
    }
}

/* Whether each annotated entity has a PNG in a folder that exists. */
static bool masks_are_there(ns_scene_builder *builder)
{
    bool any = false;
    for (int32_t i = 0; i < builder->image_count; i++) {
        const char *path = builder->images[i].panoptic[0];
        if (!path)
            continue;
        char *folder = ns_format("%.*s", (int)(strrchr(path, '/') - path), path);
        any = ns_scene_builder_has_folder(builder, folder);
        builder->at = (ns_place){.file = builder->images[i].file};
        if (!any)
            ns_scene_builder_note(builder, NS_FOUND_NO_MASKS,
                                  "the folder of PNGs %s does not exist; see data.panoptic",
                                  folder);
        free(folder);
        if (!any)
            return false;
    }
    for (int32_t i = 0; any && i < builder->annotated.count; i++) {
        const ns_raw_image *image = &builder->images[builder->annotated.list[i].image];
        if (!image->panoptic[0]) {
            builder->at = (ns_place){.file = image->file, .image = image->id};
            ns_scene_builder_note(builder, NS_FOUND_NO_MASKS,
                                  "it has no PNG, though other images do");
            return false;
        }
    }
    return any;
}

ns_status ns_scene_builder_finalize(ns_scene_builder *builder, ns_error *err)
{
    const char *file = builder->at.file;
    guess_sizes(builder);
    ns_scene_builder_check_scales(builder);
    builder->has_masks = masks_are_there(builder);
    if (ns_diagnostics_faults(builder->diagnostics) > 0)
        return NS_OK; /* they say more than their consequences would */
    if (builder->new_scenes && (builder->image_count > 0 || builder->sources[NS_SOURCE_DETECTIONS]))
        return NS_OK;
    if (builder->image_count == 0)
        return ns_fail(err, NS_BAD_INPUT, "%s: holds no images", file);
    file = builder->images[0].file;
    if (builder->classes.names.count == 0 || builder->predicates.names.count == 0)
        return ns_fail(err, NS_BAD_INPUT, "%s: the data set has no %s", file,
                       builder->classes.names.count == 0 ? "classes" : "predicates");
    carve(builder, NS_TEST, builder->settings->test_share);
    carve(builder, NS_VALIDATION, builder->settings->validation_share);
    return NS_OK;
}
