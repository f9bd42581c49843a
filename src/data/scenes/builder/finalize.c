/* Runs the readers, and settles what needs the whole data set: splits, unknown sizes, and whether
 * there are masks. */
#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "data/scenes/formats/formats.h"

/* By the id alone, so that an image keeps its split whatever the seed and the other images. */
static void carve(ns_draft *draft, ns_split_id split, const char *key)
{
    for (int32_t i = 0; i < draft->image_count; i++) {
        if (draft->images[i].split == split)
            return;
    }
    double share = ns_config_real(draft->config, key);
    draft->carved[split] = share > 0;
    for (int32_t i = 0; i < draft->image_count; i++) {
        ns_draft_image *image = &draft->images[i];
        double draw = ldexp((double)(ns_hash(split, image->id, strlen(image->id)) >> 11), -53);
        if (image->split == NS_TRAIN && draw < share)
            image->split = split;
    }
}

static void guess_sizes(ns_draft *draft)
{
    for (int32_t i = 0; i < draft->image_count; i++) {
        ns_draft_image *image = &draft->images[i];
        ns_draft_measure(draft, i);
        if (image->width == 0) {
            image->guessed_size = true;
            image->width = image->height = 1;
            draft->at = (ns_place){.file = image->file, .image = image->id};
            ns_draft_note(draft, NS_FOUND_NO_SIZE,
                          "no width and height, and no picture to give them");
        }
    }
    const ns_draft_entities *sets[] = {&draft->annotated, &draft->detected};
    for (int set = 0; set < 2; set++) {
        for (int32_t i = 0; i < sets[set]->count; i++) {
            const ns_draft_entity *own = &sets[set]->list[i];
            ns_draft_image *image = &draft->images[own->image];
            if (image->guessed_size) {
                image->width = NS_MAX(image->width, (int)ceilf(own->entity.box[2]));
                image->height = NS_MAX(image->height, (int)ceilf(own->entity.box[3]));
            }
        }
    }
}

/* Whether each annotated entity has a PNG in a folder that exists. */
static bool masks_are_there(ns_draft *draft)
{
    bool any = false;
    for (int32_t i = 0; i < draft->image_count; i++) {
        const char *path = draft->images[i].panoptic[0];
        if (!path)
            continue;
        char *folder = ns_format("%.*s", (int)(strrchr(path, '/') - path), path);
        any = ns_draft_has_folder(draft, folder);
        draft->at = (ns_place){.file = draft->images[i].file};
        if (!any)
            ns_draft_note(draft, NS_FOUND_NO_MASKS,
                          "the folder of PNGs %s does not exist; see data.panoptic", folder);
        free(folder);
        if (!any)
            return false;
    }
    for (int32_t i = 0; any && i < draft->annotated.count; i++) {
        const ns_draft_image *image = &draft->images[draft->annotated.list[i].image];
        if (!image->panoptic[0]) {
            draft->at = (ns_place){.file = image->file, .image = image->id};
            ns_draft_note(draft, NS_FOUND_NO_MASKS, "it has no PNG, though other images do");
            return false;
        }
    }
    return any;
}

static ns_status settle(ns_draft *draft, ns_error *err)
{
    const char *file = draft->at.file;
    guess_sizes(draft);
    ns_draft_judge_scales(draft);
    draft->has_masks = masks_are_there(draft);
    if (ns_findings_faults(draft->findings) > 0)
        return NS_OK; /* they say more than their consequences would */
    if (draft->new_scenes && (draft->image_count > 0 || draft->sources[NS_SOURCE_DETECTIONS]))
        return NS_OK;
    if (draft->image_count == 0)
        return ns_fail(err, NS_BAD_INPUT, "%s: holds no images", file);
    file = draft->images[0].file;
    if (draft->classes.names.count == 0 || draft->predicates.names.count == 0)
        return ns_fail(err, NS_BAD_INPUT, "%s: the data set has no %s", file,
                       draft->classes.names.count == 0 ? "classes" : "predicates");
    carve(draft, NS_TEST, "data.test_share");
    carve(draft, NS_VALIDATION, "data.validation_share");
    return NS_OK;
}

ns_status ns_read_draft(ns_draft *draft, const ns_scene_format *format, ns_error *err)
{
    if (format)
        NS_TRY(format->read(draft, err));
    if (draft->sources[NS_SOURCE_REGIONS])
        NS_TRY(ns_read_regions(draft, err));
    if (draft->sources[NS_SOURCE_DETECTIONS])
        NS_TRY(ns_read_detections(draft, err));
    NS_TRY(settle(draft, err));
    /* With faults, go through the scenes all the same, so that the findings are complete. */
    if (ns_findings_faults(draft->findings) > 0)
        NS_TRY(ns_draft_write(draft, NULL, 0, err));
    return ns_findings_verdict(draft->findings, err);
}
