/* Rendered scenes: written once into the cache as a PSG folder, and read like any other. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/random.h"
#include "data/cache.h"
#include "data/scenes/formats/format.h"
#include "data/synthetic/towers.h"
#include "io/images/png.h"

#define DRAWING_VERSION 1 /* raise it with any change to data/synthetic/towers.c */

typedef struct {
    int64_t version, seed, side, counts[NS_SCENE_SPLITS];
} request;

/* Frees the pixels. */
static ns_status write_png(const char *folder, const char *name, ns_image image, ns_error *err)
{
    size_t size;
    uint8_t *bytes = ns_png_encode(image.pixels, image.height, image.width, 3, &size);
    char *path = ns_format("%s/coco/%s", folder, name);
    FILE *file = fopen(path, "wb");
    bool written = file && fwrite(bytes, 1, size, file) == size;
    written &= file && fclose(file) == 0;
    ns_status status = written ? NS_OK : ns_fail(err, NS_FAILED, "%s: %s", path, strerror(errno));
    free(path);
    free(bytes);
    free(image.pixels);
    return status;
}

static void describe(FILE *out, const ns_towers *scene)
{
    fputs("\"segments_info\": [", out);
    for (const ns_entity *e = scene->entities; e < scene->entities + scene->count; e++) {
        int area = 0;
        for (int at = 0; at < scene->segments.width * scene->segments.height; at++)
            area += scene->segments.pixels[3 * at] == e->segment;
        fprintf(
            out,
            "%s{\"id\": %d, \"category_id\": %d, \"isthing\": %d, \"iscrowd\": 0, \"area\": %d}",
            e == scene->entities ? "" : ", ", e->segment, e->category,
            e->category < NS_TOWER_SHAPES, area);
    }
    fputs("], \"annotations\": [", out);
    for (const ns_entity *e = scene->entities; e < scene->entities + scene->count; e++)
        fprintf(out, "%s{\"bbox\": [%g, %g, %g, %g], \"bbox_mode\": 0, \"category_id\": %d}",
                e == scene->entities ? "" : ", ", e->box[0], e->box[1], e->box[2], e->box[3],
                e->category);
    fputs("], \"relations\": [", out);
    for (const ns_relation *r = scene->relations; r < scene->relations + scene->relation_count; r++)
        fprintf(out, "%s[%d, %d, %d]", r == scene->relations ? "" : ", ", r->subject, r->object,
                r->predicate);
    fputs("]}", out);
}

static ns_status write_scene(FILE *out, const char *folder, const request *r, ns_split_id split,
                             int64_t index, ns_error *err)
{
    ns_towers scene;
    ns_draw_towers(
        &scene, (int)r->side,
        ns_subkey(ns_subkey(ns_subkey((uint64_t)r->seed, NS_FOR_DATA), split), (uint64_t)index));
    char id[48], image[80], segments[80];
    snprintf(id, sizeof id, "%s-%" PRId64, ns_split_names[split], index);
    snprintf(image, sizeof image, "pictures/%s.png", id);
    snprintf(segments, sizeof segments, "panoptic/%s.png", id);
    fprintf(out,
            "%s\n{\"image_id\": \"%s\", \"width\": %d, \"height\": %d, \"file_name\": \"%s\", "
            "\"pan_seg_file_name\": \"%s\", ",
            split == NS_TRAIN && index == 0 ? "" : ",", id, (int)r->side, (int)r->side, image,
            segments);
    describe(out, &scene);
    ns_status status = write_png(folder, image, scene.image, err);
    return write_png(folder, segments, scene.segments, err) == NS_OK ? status : NS_FAILED;
}

static void write_names(FILE *out, const char *key, const char *const *names, int count)
{
    fprintf(out, "\"%s\": [", key);
    for (int i = 0; i < count; i++)
        fprintf(out, "%s\"%s\"", i ? ", " : "", names[i]);
    fputs("],\n", out);
}

static ns_status write_all(FILE *out, const char *folder, const request *r, ns_error *err)
{
    fputs("{", out);
    write_names(out, "thing_classes", ns_tower_classes, NS_TOWER_SHAPES);
    write_names(out, "stuff_classes", ns_tower_classes + NS_TOWER_SHAPES,
                NS_TOWER_CLASSES - NS_TOWER_SHAPES);
    write_names(out, "predicate_classes", ns_tower_predicates, NS_TOWER_PREDICATES);
    fputs("\"test_image_ids\": [", out);
    for (int64_t i = 0; i < r->counts[NS_TEST]; i++)
        fprintf(out, "%s\"%s-%" PRId64 "\"", i ? ", " : "", ns_split_names[NS_TEST], i);
    fputs("],\n\"data\": [", out);
    for (ns_split_id split = 0; split < NS_SCENE_SPLITS; split++) {
        for (int64_t i = 0; i < r->counts[split]; i++) {
            ns_log_progress("rendering %s scene %" PRId64 " of %" PRId64, ns_split_names[split],
                            i + 1, r->counts[split]);
            NS_TRY(write_scene(out, folder, r, split, i, err));
        }
    }
    fputs("]}\n", out);
    return NS_OK;
}

/* The annotations get their name last, so they say that the folder is whole. */
static ns_status render(const char *folder, const char *annotations, const request *r,
                        ns_error *err)
{
    static const char *const parts[] = {"pictures", "panoptic"};
    bool whole = ns_exists(annotations);
    for (int i = 0; i < NS_COUNT(parts); i++) {
        char *path = ns_format("%s/coco/%s", folder, parts[i]);
        whole &= ns_exists(path);
        ns_status status = ns_make_folder(path, err);
        free(path);
        NS_TRY(status);
    }
    if (whole)
        return NS_OK;
    ns_output output;
    NS_TRY(ns_output_open(&output, annotations, err));
    ns_status status = write_all(output.stream, folder, r, err);
    if (status == NS_OK) {
        ns_log("rendered the scenes into %s", folder);
        return ns_output_commit(&output, err);
    }
    ns_output_discard(&output);
    return status;
}

static ns_status read_rendered(ns_scene_builder *builder, ns_error *err)
{
    const ns_scene_settings *settings = builder->settings;
    request r = {
        DRAWING_VERSION,
        settings->rendered.seed,
        settings->rendered.side,
        {settings->scenes[NS_TRAIN], settings->scenes[NS_VALIDATION], settings->scenes[NS_TEST]}};
    char *cache;
    NS_TRY(ns_cache_folder(&cache, settings->config, err));
    char *folder = ns_cache_path(cache, "rendered", ns_hash(0, &r, sizeof r), "");
    builder->sources[NS_SOURCE_ANNOTATIONS] = builder->own_source =
        ns_format("%s/psg.json", folder);
    ns_status status = render(folder, builder->own_source, &r, err);
    free(folder);
    free(cache);
    NS_TRY(status);
    NS_TRY(ns_psg_format.read(builder, err));
    for (int32_t i = 0; i < builder->image_count; i++) {
        if (i >= r.counts[NS_TRAIN] && builder->images[i].split == NS_TRAIN)
            builder->images[i].split = NS_VALIDATION;
    }
    return NS_OK;
}

const ns_scene_format ns_rendered_format = {.read = read_rendered};
