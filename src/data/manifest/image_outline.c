#include "data/manifest/image_outline.h"

#include "core/memory.h"
#include "data/cache.h"
#include "data/manifest/image_plan.h"

#define SAMPLED_FILES 256
#define WAITING_THREADS 8 /* they wait for the file system, and hardly compute */

/* [files] shapes as by ns_image_file_shape, with 0 channels where a file is bad. A file whose
 * header is not read takes the shape of the last that was, and any number of vectors. */
static ns_image_set *guess_shapes(const ns_image_index *image_index)
{
    int32_t files = image_index->files.keys.count;
    ns_image_set *shapes = NS_NEW(ns_image_set, files), last = {0};
#pragma omp parallel for schedule(dynamic, 64) num_threads(WAITING_THREADS) if (files > 4096)
    for (int32_t file = 0; file < files; file++)
        shapes[file].count = ns_source_is_readable(ns_numbered_text(&image_index->files, file));
    int64_t stride = ns_ceil_div(files, SAMPLED_FILES);
    for (int32_t file = 0; file < files; file++) {
        ns_image_set *shape = &shapes[file];
        if (shape->count == 0)
            continue;
        if (file % stride != 0 && last.channels > 0) {
            *shape = last;
            shape->count = INT64_MAX;
        } else if (ns_image_file_shape(ns_numbered_text(&image_index->files, file), shape,
                                       &(ns_error){""}) == NS_OK) {
            last = *shape;
        } else {
            *shape = (ns_image_set){0};
        }
    }
    return shapes;
}

static ns_image_facts *guess_facts(const ns_image_index *image_index)
{
    ns_image_set *shapes = guess_shapes(image_index);
    ns_image_facts *facts = NS_NEW(ns_image_facts, image_index->regions.count);
    for (int32_t image = 0; image < image_index->regions.count; image++) {
        ns_image_region region = ns_image_index_region(image_index, image);
        const ns_image_set *shape = &shapes[region.file];
        bool lacks_row = region.row >= shape->count;
        facts[image] = (ns_image_facts){.content = (uint64_t)image + 1,
                                        .range.most = -1,
                                        .width = shape->width,
                                        .height = shape->height,
                                        .channels = shape->channels,
                                        .is_vector = shape->features,
                                        .is_sound = (int16_t)(shape->channels > 0 && !lacks_row)};
    }
    free(shapes);
    return facts;
}

static ns_status check_cache(const ns_config *config, ns_error *err)
{
    char *folder;
    ns_status status = ns_cache_folder(&folder, config, err);
    if (status == NS_OK)
        free(folder);
    return status;
}

ns_status ns_outline_manifests(ns_dataset *dataset, const ns_dataset_settings *settings,
                               ns_extent later_size, const ns_knowledge *knowledge, ns_error *err)
{
    NS_TRY(check_cache(settings->config, err));
    ns_selection selection = {0};
    ns_manifest_set set;
    ns_inspection inspection = {0};
    ns_image_reader reader = {.image_index = &selection.image_index, .threads = 1};
    ns_status status = ns_manifest_set_read(&set, &selection.image_index, settings, knowledge, err);
    if (status == NS_OK) {
        inspection.facts = guess_facts(&selection.image_index);
        status = ns_report_bad_images(&reader, inspection.facts, settings->skip_bad_images, err);
    }
    if (status == NS_OK)
        status = ns_manifest_splits(dataset, &selection, &set, inspection.facts, err);
    if (status == NS_OK) {
        ns_image_set shape = ns_image_plan_shape(
            &(ns_image_plan){&selection, &inspection, settings, .later_size = later_size});
        for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
            shape.count = selection.counts[id];
            dataset->splits[id].images = shape;
        }
    }
    ns_image_reader_close(&reader);
    ns_inspection_free(&inspection);
    ns_manifest_set_free(&set);
    ns_selection_free(&selection);
    return status;
}
