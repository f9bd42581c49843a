#include "data/manifest/image_plan.h"

#include "core/memory.h"
#include "core/random.h"

#define LONGEST_DEFAULT_SIDE 64
#define DECODING_VERSION 1 /* raise it when the same files would give other pixels */

ns_status ns_share_fault(ns_comm *host, ns_image_fault *fault, ns_error *err)
{
    int32_t *images = NS_NEW(int32_t, host->size);
    images[host->rank] = fault->image;
    host->all_gather(host, images, sizeof *images);
    int first = 0;
    for (int rank = 1; rank < host->size; rank++)
        first = images[rank] < images[first] ? rank : first;
    bool any = images[first] != NS_NO_FAULT;
    free(images);
    if (!any)
        return NS_OK;
    host->broadcast(host, fault, sizeof *fault, first);
    *err = fault->error;
    return NS_BAD_INPUT;
}

int32_t *ns_images_by_file(const ns_selection *selection, unsigned splits, int32_t *count)
{
    int32_t all = selection->image_index.regions.count;
    bool *wanted = NS_NEW(bool, all);
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        for (int32_t at = 0; splits >> id & 1 && at < selection->counts[id]; at++)
            wanted[selection->images[id][at]] = true;
    }
    int32_t *images = ns_order_by_file(&selection->image_index, wanted, 0, all, count);
    free(wanted);
    return images;
}

void ns_image_plan_keys(const ns_image_plan *plan, uint64_t keys[NS_SPLITS],
                        uint64_t origins[NS_SPLITS])
{
    const ns_selection *selection = plan->selection;
    const ns_dataset_settings *s = plan->settings;
    const int32_t size[] = {s->size.height, s->size.width};
    uint64_t settings = ns_hash(ns_subkey(DECODING_VERSION, (uint64_t)s->channels), size,
                                (size_t)s->size_sides * sizeof *size);
    settings = ns_hash(settings, &plan->later_size, sizeof plan->later_size);
    settings = ns_hash(settings, &plan->levels, sizeof plan->levels);
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        keys[id] = id == NS_TRAIN ? settings : keys[NS_TRAIN];
        origins[id] = id == NS_TRAIN ? settings : origins[NS_TRAIN];
        for (int32_t at = 0; at < selection->counts[id]; at++) {
            int32_t image = selection->images[id][at];
            keys[id] =
                ns_image_region_key(keys[id], ns_image_index_region(&selection->image_index, image),
                                    plan->inspection->identities);
            origins[id] = ns_image_origin_key(origins[id], &selection->image_index, image);
        }
    }
}

static const ns_image_facts *training_facts(const ns_image_plan *plan, int32_t at)
{
    return &plan->inspection->facts[plan->selection->images[NS_TRAIN][at]];
}

static int compare_sides(const void *a, const void *b)
{
    return (*(const int32_t *)a > *(const int32_t *)b) -
           (*(const int32_t *)a < *(const int32_t *)b);
}

typedef struct {
    int32_t median, longest;
} side_lengths;

/* Axis 0 is the width. */
static side_lengths measure_sides(const ns_image_plan *plan, int axis)
{
    const ns_selection *selection = plan->selection;
    int32_t count = selection->counts[NS_TRAIN], *sides = NS_NEW(int32_t, count);
    for (int32_t at = 0; at < count; at++) {
        ns_image_region region =
            ns_image_index_region(&selection->image_index, selection->images[NS_TRAIN][at]);
        const ns_image_facts *whole = training_facts(plan, at);
        int32_t boxed = region.box[axis + 2] - region.box[axis];
        sides[at] = boxed > 0 ? boxed : axis == 0 ? whole->width : whole->height;
    }
    qsort(sides, (size_t)count, sizeof *sides, compare_sides);
    side_lengths lengths = {sides[count / 2], sides[count - 1]};
    free(sides);
    return lengths;
}

ns_image_set ns_image_plan_shape(const ns_image_plan *plan)
{
    const ns_image_facts *first = training_facts(plan, 0);
    if (first->is_vector)
        return (ns_image_set){0, 1, 1, first->channels, .features = true};

    ns_image_set shape = {.channels = plan->settings->channels};
    if (shape.channels == 0) {
        shape.channels = 1;
        for (int32_t at = 0; at < plan->selection->counts[NS_TRAIN]; at++)
            shape.channels = training_facts(plan, at)->channels == 3 ? 3 : shape.channels;
    }
    side_lengths widths = measure_sides(plan, 0), heights = measure_sides(plan, 1);
    if (plan->later_size.height > 0) {
        shape.height = NS_MIN(heights.longest, plan->later_size.height);
        shape.width = NS_MIN(widths.longest, plan->later_size.width);
        return shape;
    }
    if (plan->settings->size_sides > 0) {
        shape.height = plan->settings->size.height;
        shape.width = plan->settings->size.width;
        return shape;
    }
    double width = widths.median, height = heights.median;
    double scale = fmin(1, LONGEST_DEFAULT_SIDE / fmax(width, height));
    shape.width = (int)fmax(1, round(width * scale));
    shape.height = (int)fmax(1, round(height * scale));
    return shape;
}

ns_sample_levels ns_image_plan_levels(const ns_image_plan *plan)
{
    ns_sample_levels levels = plan->settings->levels;
    if (levels.white > 0)
        return levels;
    int32_t count = plan->selection->counts[NS_TRAIN];
    ns_sample_range *ranges = NS_NEW(ns_sample_range, count);
    for (int32_t at = 0; at < count; at++)
        ranges[at] = training_facts(plan, at)->range;
    levels = ns_levels_from(ranges, count);
    free(ranges);
    return levels;
}
