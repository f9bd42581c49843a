#include "data/manifest/image_scan.h"

#include "core/memory.h"
#include "core/random.h"
#include "data/levels.h"

#define LONGEST_DEFAULT_SIDE 64
#define DECODING_VERSION 1 /* raise it when the same files would give other pixels */

ns_status ns_share_fault(ns_comm *host, ns_picture_fault *fault, ns_error *err)
{
    int32_t *pictures = NS_NEW(int32_t, host->size);
    pictures[host->rank] = fault->picture;
    host->all_gather(host, pictures, sizeof *pictures);
    int first = 0;
    for (int rank = 1; rank < host->size; rank++)
        first = pictures[rank] < pictures[first] ? rank : first;
    bool any = pictures[first] != NS_NO_FAULT;
    free(pictures);
    if (!any)
        return NS_OK;
    host->broadcast(host, fault, sizeof *fault, first);
    *err = fault->error;
    return NS_BAD_INPUT;
}

int32_t *ns_pictures_by_file(const ns_selection *selection, unsigned splits, int32_t *count)
{
    int32_t all = selection->catalogue.cutouts.count;
    bool *wanted = NS_NEW(bool, all);
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        for (int32_t at = 0; splits >> id & 1 && at < selection->counts[id]; at++)
            wanted[selection->pictures[id][at]] = true;
    }
    int32_t *pictures = ns_order_by_file(&selection->catalogue, wanted, 0, all, count);
    free(wanted);
    return pictures;
}

void ns_survey_keys(const ns_survey *survey, uint64_t keys[NS_SPLITS])
{
    const ns_selection *selection = survey->selection;
    const ns_int_table *size = ns_config_table(survey->config, "data.size");
    uint64_t settings = ns_hash(
        ns_subkey(DECODING_VERSION, (uint64_t)ns_config_int(survey->config, "data.channels")),
        size->values, (size_t)size->columns * sizeof *size->values);
    settings = ns_hash(settings, &survey->later_size, sizeof survey->later_size);
    settings = ns_hash(settings, &survey->levels, sizeof survey->levels);
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        keys[id] = id == NS_TRAIN ? settings : keys[NS_TRAIN];
        for (int32_t at = 0; at < selection->counts[id]; at++)
            keys[id] = ns_cutout_key(
                keys[id], ns_catalogue_cutout(&selection->catalogue, selection->pictures[id][at]),
                survey->inspection->identities);
    }
}

static const ns_picture_facts *training_facts(const ns_survey *survey, int32_t at)
{
    return &survey->inspection->facts[survey->selection->pictures[NS_TRAIN][at]];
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
static side_lengths measure_sides(const ns_survey *survey, int axis)
{
    const ns_selection *selection = survey->selection;
    int32_t count = selection->counts[NS_TRAIN], *sides = NS_NEW(int32_t, count);
    for (int32_t at = 0; at < count; at++) {
        ns_cutout cutout =
            ns_catalogue_cutout(&selection->catalogue, selection->pictures[NS_TRAIN][at]);
        const ns_picture_facts *whole = training_facts(survey, at);
        int32_t boxed = cutout.box[axis + 2] - cutout.box[axis];
        sides[at] = boxed > 0 ? boxed : axis == 0 ? whole->width : whole->height;
    }
    qsort(sides, (size_t)count, sizeof *sides, compare_sides);
    side_lengths lengths = {sides[count / 2], sides[count - 1]};
    free(sides);
    return lengths;
}

ns_pictures ns_survey_shape(const ns_survey *survey)
{
    const ns_picture_facts *first = training_facts(survey, 0);
    if (first->is_vector)
        return (ns_pictures){0, 1, 1, first->channels, .features = true};

    ns_pictures shape = {.channels = (int)ns_config_int(survey->config, "data.channels")};
    if (shape.channels == 0) {
        shape.channels = 1;
        for (int32_t at = 0; at < survey->selection->counts[NS_TRAIN]; at++)
            shape.channels = training_facts(survey, at)->channels == 3 ? 3 : shape.channels;
    }
    side_lengths widths = measure_sides(survey, 0), heights = measure_sides(survey, 1);
    if (survey->later_size.height > 0) {
        shape.height = NS_MIN(heights.longest, survey->later_size.height);
        shape.width = NS_MIN(widths.longest, survey->later_size.width);
        return shape;
    }
    const ns_int_table *size = ns_config_table(survey->config, "data.size");
    if (size->columns > 0) {
        shape.height = size->values[0];
        shape.width = size->values[size->columns - 1];
        return shape;
    }
    double width = widths.median, height = heights.median;
    double scale = fmin(1, LONGEST_DEFAULT_SIDE / fmax(width, height));
    shape.width = (int)fmax(1, round(width * scale));
    shape.height = (int)fmax(1, round(height * scale));
    return shape;
}

ns_sample_levels ns_survey_levels(const ns_survey *survey)
{
    ns_sample_levels levels = ns_levels_of_config(survey->config);
    if (levels.white > 0)
        return levels;
    int32_t count = survey->selection->counts[NS_TRAIN];
    ns_sample_range *ranges = NS_NEW(ns_sample_range, count);
    for (int32_t at = 0; at < count; at++)
        ranges[at] = training_facts(survey, at)->range;
    levels = ns_levels_from(ranges, count);
    free(ranges);
    return levels;
}
