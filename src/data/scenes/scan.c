#include "data/scenes/scan.h"

#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <string.h>

#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/random.h"
#include "data/cache.h"
#include "io/images/image_file.h"

#define SCAN_VERSION 1 /* raise it when the same files would give another scan */
#define SHAPE_TOLERANCE 0.05

/* Boxes are scaled with their image, so only its shape has to be as annotated. */
static ns_status check_shape(const ns_scene *scene, int width, int height, ns_error *err)
{
    double ratio = ((double)width * scene->height) / ((double)height * scene->width);
    if (fabs(ratio - 1) <= SHAPE_TOLERANCE)
        return NS_OK;
    return ns_fail(err, NS_BAD_INPUT, "%s: is %d x %d, but annotated as %d x %d", scene->image,
                   width, height, scene->width, scene->height);
}

/* A grey image gives the same with one channel as with three. Spoils the samples. */
static void hash_pixels(ns_scene_scan *scan, ns_image *image)
{
    size_t sample = image->deep ? 2 : 1, pixel = sample * (size_t)image->channels;
    size_t area = (size_t)image->width * (size_t)image->height;
    uint8_t *bytes = image->deep ? (uint8_t *)image->deep : image->pixels;
    scan->blank = memcmp(bytes, bytes + pixel, (area - 1) * pixel) == 0;
    bool grey = image->channels == 3;
    for (size_t at = 0; grey && at < area; at++)
        grey = memcmp(bytes + at * pixel, bytes + at * pixel + sample, 2 * sample) == 0;
    for (size_t at = 1; grey && at < area; at++)
        memcpy(bytes + at * sample, bytes + at * pixel, sample);
    scan->pixels = ns_hash((uint64_t)image->width, bytes, area * (grey ? sample : pixel));
}

static ns_image_state scan_mask(ns_scene_scan *scan, const ns_scene *scene, ns_error *why)
{
    ns_entities all = scene->annotated;
    all.count += scene->cut_count;
    int32_t *places;
    if (ns_entities_mask(&all, scene->width, scene->height, &places, why) != NS_OK)
        return NS_UNREADABLE_IMAGE;
    int64_t area = (int64_t)scene->width * scene->height;
    scan->mask = ns_hash(0, places, (size_t)area * sizeof *places);
    bool *seen = NS_NEW(bool, 1 + all.count);
    for (int64_t at = 0; at < area; at++)
        seen[1 + places[at]] = true;
    int absent = 0;
    while (absent < all.count && seen[1 + absent])
        absent++;
    free(seen);
    free(places);
    if (absent == all.count)
        return NS_SOUND_IMAGE;
    ns_error_set(why, "%s: segment %d has no pixel of its own", all.panoptic,
                 all.list[absent].segment);
    return NS_ABSENT_SEGMENT;
}

ns_scene_scan ns_scan_scene(const ns_scene *scene, ns_error *why)
{
    ns_scene_scan scan = {.range.most = -1, .state = NS_UNREADABLE_IMAGE};
    ns_image image;
    if (!*scene->image)
        ns_error_set(why, "image %.200s: the data names no picture for it", scene->id);
    if (!*scene->image || ns_image_read(&image, scene->image, false, why) != NS_OK)
        return scan;
    scan.width = image.width;
    scan.height = image.height;
    scan.range = ns_image_range(&image);
    hash_pixels(&scan, &image);
    free(image.pixels);
    scan.state = *scene->annotated.panoptic ? scan_mask(&scan, scene, why) : NS_SOUND_IMAGE;
    if (check_shape(scene, image.width, image.height, why) != NS_OK)
        scan.state = NS_MISFIT_IMAGE;
    return scan;
}

ns_diagnostic ns_scan_diagnostic(ns_image_state state, const ns_scene *scene,
                                 const ns_scene_settings *settings)
{
    ns_misscaled misscaled = settings->misscaled;
    bool skips = settings->skip_bad_images;
    if (state == NS_UNREADABLE_IMAGE)
        return skips ? NS_FOUND_BAD_IMAGE : NS_FAULT_IMAGE;
    if (state == NS_ABSENT_SEGMENT)
        return settings->skip_dangling ? NS_FOUND_ABSENT_SEGMENT : NS_FAULT_DANGLING;
    bool has_lost_its_boxes =
        scene->dropped && scene->dropped[NS_FOUND_MISSCALED - NS_FIRST_DROP] > 0;
    if (state == NS_SOUND_IMAGE || has_lost_its_boxes)
        return NS_DIAGNOSTIC_KINDS;
    if (misscaled == NS_MISSCALED_KEEP)
        return NS_FOUND_MISFIT;
    return misscaled == NS_MISSCALED_SKIP || skips ? NS_FOUND_MISSCALED : NS_FAULT_SCALE;
}

static uint64_t source_of(const ns_scene *scene)
{
    uint64_t key = ns_subkey((uint64_t)scene->width, (uint64_t)scene->height);
    for (int i = 0; i < scene->annotated.count + scene->cut_count; i++)
        key = ns_subkey(key, (uint64_t)scene->annotated.list[i].segment);
    const char *paths[] = {scene->image, scene->annotated.panoptic};
    for (int i = 0; i < NS_COUNT(paths); i++) {
        struct stat info;
        key = *paths[i] && stat(paths[i], &info) == 0 ? ns_file_identity(key, paths[i], &info)
                                                      : ns_subkey(key, *paths[i] != '\0');
    }
    return key;
}

static ns_scene scene_number(const ns_scenes *scenes, int64_t number)
{
    ns_split_id split = NS_TRAIN;
    for (; number >= scenes->counts[split]; split++)
        number -= scenes->counts[split];
    return ns_scene_at(scenes, split, number);
}

/* NULL without a cache folder. The caller frees it. */
static char *cache_path(const ns_scenes *scenes, int64_t count, const ns_scene_settings *settings)
{
    char *folder;
    ns_error ignored; /* the scenes' own cache reports it */
    if (ns_cache_folder(&folder, settings->config, &ignored) != NS_OK)
        return NULL;
    uint64_t key = SCAN_VERSION;
    for (int64_t i = 0; i < count; i++) {
        const char *image = scene_number(scenes, i).image;
        key = ns_hash(key, image, strlen(image));
    }
    char *path = ns_cache_path(folder, "sightings", key, "");
    free(folder);
    return path;
}

/* The file holds the scans and then their hash. Without a sound one, they are left zero. */
static void read_entry(ns_scene_scan *all, size_t bytes, const char *path)
{
    FILE *file = path ? fopen(path, "rb") : NULL;
    if (!file)
        return;
    uint64_t hash;
    if (fread(all, bytes, 1, file) != 1 || fread(&hash, sizeof hash, 1, file) != 1 ||
        hash != ns_hash(0, all, bytes))
        memset(all, 0, bytes);
    fclose(file);
}

/* A failure only costs the next run its time. */
static void write_entry(const ns_scene_scan *all, size_t bytes, const char *path)
{
    ns_output output;
    ns_error ignored;
    if (!path || ns_output_open(&output, path, &ignored) != NS_OK)
        return;
    uint64_t hash = ns_hash(0, all, bytes);
    fwrite(all, bytes, 1, output.stream);
    fwrite(&hash, sizeof hash, 1, output.stream);
    ns_output_commit(&output, &ignored);
}

/* Sound if its files are there. With its pixels unknown, it is as a blank one: nobody's copy. */
static ns_scene_scan guess_scan(const ns_scene *scene)
{
    const char *mask = scene->annotated.panoptic;
    bool found = ns_source_is_readable(scene->image) && (!*mask || ns_source_is_readable(mask));
    return (ns_scene_scan){
        .range.most = -1, .state = found ? NS_SOUND_IMAGE : NS_UNREADABLE_IMAGE, .blank = true};
}

static int thread_count(const ns_scene_settings *settings, const ns_comm *host)
{
    int wanted = settings->threads;
    return wanted > 0 ? wanted : NS_MAX(1, omp_get_max_threads() / host->local_size);
}

ns_scene_scan *ns_scan_scenes(const ns_scenes *scenes, const ns_scene_settings *settings,
                              ns_comm *host)
{
    int64_t count =
        scenes->counts[NS_TRAIN] + scenes->counts[NS_VALIDATION] + scenes->counts[NS_TEST];
    ns_scene_scan *all = NS_NEW(ns_scene_scan, count);
    if (settings->depth == NS_DATA_OUTLINE) {
        for (int64_t i = 0; i < count; i++) {
            ns_scene scene = scene_number(scenes, i);
            all[i] = guess_scan(&scene);
        }
        return all;
    }
    size_t bytes = (size_t)count * sizeof *all;
    char *path = cache_path(scenes, count, settings);
    read_entry(all, bytes, path);
    uint64_t before = ns_hash(0, all, bytes);
    ns_share share = ns_comm_share(host, count);
#pragma omp parallel for schedule(dynamic) num_threads(thread_count(settings, host))
    for (int64_t i = share.begin; i < share.begin + share.count; i++) {
        ns_scene scene = scene_number(scenes, i);
        uint64_t source = source_of(&scene);
        /* What could not be read may have been a passing fault of the file system. */
        if (all[i].source == source && all[i].state != NS_UNREADABLE_IMAGE)
            continue;
        if (omp_get_thread_num() == 0)
            ns_log_progress("checking pictures: %" PRId64 " of %" PRId64,
                            (i - share.begin) * host->size + 1, count);
        ns_error ignored;
        all[i] = ns_scan_scene(&scene, &ignored);
        all[i].source = source;
    }
    ns_log_open(ns_log_open(NS_LOG_SILENT)); /* takes the line of progress away */
    ns_comm_gather_shares(host, all, count, sizeof *all);
    if (host->local_rank == 0 && ns_hash(0, all, bytes) != before)
        write_entry(all, bytes, path);
    free(path);
    return all;
}
