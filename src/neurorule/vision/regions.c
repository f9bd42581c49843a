#include "neurorule/vision/regions.h"

#include "core/memory.h"
#include "tensor/ops.h"

static void flip(void *pixels, ns_extent size, int bytes)
{
    for (int64_t y = 0; y < size.height; y++) {
        uint8_t *left = (uint8_t *)pixels + y * size.width * bytes,
                *right = left + (size.width - 1) * bytes;
        for (; left < right; left += bytes, right -= bytes) {
            for (int at = 0; at < bytes; at++) {
                uint8_t kept = left[at];
                left[at] = right[at];
                right[at] = kept;
            }
        }
    }
}

/* In whole pixels, and never empty. */
static void resize_box(const ns_view *view, int place, ns_extent size, int32_t *box)
{
    const float *own = ns_view_entity(view, place)->box;
    for (int axis = 0; axis < 2; axis++) {
        int length = axis ? size.height : size.width;
        float scale = (float)length / (float)(axis ? view->scene.height : view->scene.width);
        int first = NS_MIN((int)lroundf(scale * own[axis]), length - 1);
        int end = NS_MAX((int)lroundf(scale * own[axis + 2]), first + 1);
        bool flipped = axis == 0 && view->mirror;
        box[axis] = flipped ? length - end : first;
        box[axis + 2] = flipped ? length - first : end;
    }
}

ns_regions *ns_find_regions(ns_tape *tape, const ns_view *views, int count, ns_image_batch batch,
                            int images, ns_extent size)
{
    ns_regions *regions = NS_TAPE_HOST(tape, ns_regions, images);
    int64_t area = (int64_t)size.height * size.width;
    for (int i = 0; i < count; i++) {
        const ns_view *view = &views[i];
        int32_t *boxes = NS_TAPE_HOST(tape, int32_t, 4 * view->count);
        for (int place = 0; place < view->count; place++)
            resize_box(view, place, size, boxes + 4 * place);
        int16_t *places = *view->source.panoptic ? batch.places + i * area : NULL;
        for (int64_t at = 0; places && at < area; at++)
            places[at] = (int16_t)(places[at] < 0 ? -1 : view->places[places[at]]);
        if (view->mirror)
            flip(batch.pixels + i * area * 3, size, 3);
        if (view->mirror && places)
            flip(places, size, sizeof *places);
        regions[i] = (ns_regions){view->count, {size, places, boxes}};
    }
    return regions;
}

/* Adds each pixel of the region to the cell that it lies in, and returns how many there are. */
static float add_region(const ns_true_masks *masks, int mask, bool whole_box, ns_extent cells,
                        float *weights)
{
    const int32_t *box = masks->boxes + 4 * mask;
    ns_extent size = masks->size;
    float total = 0;
    for (int y = box[1]; y < box[3]; y++) {
        for (int x = box[0]; x < box[2]; x++) {
            float inside = (float)(whole_box || masks->places[y * size.width + x] == mask);
            weights[y * cells.height / size.height * cells.width + x * cells.width / size.width] +=
                inside;
            total += inside;
        }
    }
    return total;
}

ns_tensor *ns_region_features(ns_tape *tape, ns_tensor *features, const ns_regions *regions)
{
    ns_extent cells = ns_extent_of(features);
    int64_t area = (int64_t)cells.height * cells.width, rows = 0;
    int32_t *counts = NS_TAPE_HOST(tape, int32_t, ns_rows(features));
    for (int i = 0; i < ns_rows(features); i++)
        rows += counts[i] = regions[i].count;
    ns_shape shape = {2, {NS_MAX(rows, 1), area}};
    float *weights = NS_TAPE_HOST(tape, float, ns_shape_count(shape)), *row = weights;
    for (const ns_regions *own = regions; own < regions + ns_rows(features); own++) {
        for (int mask = 0; mask < own->count; mask++, row += area) {
            float total = own->masks.places ? add_region(&own->masks, mask, false, cells, row) : 0;
            if (total == 0) /* it has no mask, or shrinking has left nothing of it */
                total = add_region(&own->masks, mask, true, cells, row);
            for (int64_t at = 0; at < area; at++)
                row[at] /= total;
        }
    }
    return ns_pool_regions(tape, features, ns_tape_constant(tape, shape, weights), counts);
}
