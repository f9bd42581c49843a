#include "data/scenes/scenes.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "core/file.h"
#include "core/memory.h"
#include "data/scenes/cache.h"
#include "data/scenes/splits.h"

const ns_key ns_scene_keys[] = {
    {"data.format", NS_KEY_CHOICE, NULL,
     .choices = "vrd, psg, visual_genome, vg150, coco, planted, rendered"},
    {"data.dir", NS_KEY_PATH, .default_value = ""},
    {"data.annotations", NS_KEY_PATH, .default_value = ""},
    {"data.train", NS_KEY_PATH, .default_value = ""},
    {"data.validation", NS_KEY_PATH, .default_value = ""},
    {"data.test", NS_KEY_PATH, .default_value = ""},
    {"data.images", NS_KEY_PATH, .default_value = ""},
    {"data.panoptic", NS_KEY_PATH, .default_value = ""},
    {"data.validation_share", NS_KEY_REAL, "0.1", .high = 0.9},
    {"data.test_share", NS_KEY_REAL, "0.2", .high = 0.9},
    {"data.vg150_validation", NS_KEY_INT, "-1", .low = -1, .high = 1e9, .former = "5000"},
    {"data.overlap", NS_KEY_CHOICE, "split", .choices = "split, drop, keep", .former = "drop"},
    {"data.skip_dangling", NS_KEY_BOOL, "false", .former = "true"},
    {"data.skip_bad_pictures", NS_KEY_BOOL, .default_value = "false"},
    {"data.misscaled_boxes", NS_KEY_CHOICE, "stop", .choices = "stop, skip, keep",
     .former = "keep"},
    {"data.levels", NS_KEY_LIST, "[]", .high = UINT16_MAX, .former = "[0, 65535]"},
    {"data.missing_size", NS_KEY_CHOICE, "picture", .choices = "picture, boxes", .former = "boxes"},
    {"data.max_entities", NS_KEY_INT, "128", .low = 2, .high = NS_MAX_ENTITIES},
    {"data.classes", NS_KEY_PATH, .default_value = ""},
    {"data.predicates", NS_KEY_PATH, .default_value = ""},
    {"data.dictionary", NS_KEY_PATH, .default_value = ""},
    {"data.commonest_classes", NS_KEY_INT, "150", .low = 1, .high = NS_MAX_CLASSES},
    {"data.commonest_predicates", NS_KEY_INT, "50", .low = 1, .high = NS_MAX_PREDICATES},
    {"data.class_aliases", NS_KEY_PATH, .default_value = ""},
    {"data.predicate_aliases", NS_KEY_PATH, .default_value = ""},
    {"data.detections", NS_KEY_PATH, .default_value = ""},
    {"data.features", NS_KEY_PATH, .default_value = ""},
    {"data.regions", NS_KEY_PATH, .default_value = ""},
    {"data.region_features", NS_KEY_PATH, .default_value = ""},
    {"data.max_detections", NS_KEY_INT, "64", .low = 2, .high = NS_MAX_ENTITIES},
    {"data.cache", NS_KEY_PATH, .default_value = ""},
    {"data.train_scenes", NS_KEY_INT, "2000", .low = 1, .high = 1e6},
    {"data.validation_scenes", NS_KEY_INT, "200", .high = 1e6},
    {"data.test_scenes", NS_KEY_INT, "500", .high = 1e6},
    {"data.base_predicates", NS_KEY_INT, "6", .low = 6, .high = NS_MAX_PREDICATES - 6},
    {"data.density", NS_KEY_REAL, "0.1", .high = 1},
    {"data.planted_features", NS_KEY_INT, "0", .high = NS_MAX_FEATURES},
    {"data.planted_detections", NS_KEY_BOOL, .default_value = "false"},
    {"data.render_seed", NS_KEY_INT, "1", .high = 1e15},
    {"data.render_side", NS_KEY_INT, "96", .low = 32, .high = 2048},
    {0},
};

static const ns_scene_format planted = {0};

/* In the order of data.format's choices. */
static const ns_scene_format *const formats[] = {
    &ns_vrd_format,  &ns_psg_format, &ns_visual_genome_format, &ns_vg150_format,
    &ns_coco_format, &planted,       &ns_rendered_format,
};

/* Maps the store in a file without a name, if its writing went well. Closes the file. */
static ns_status map_written(ns_scenes *scenes, FILE *file, ns_status status, ns_error *err)
{
    if (status == NS_OK &&
        (fflush(file) || ferror(file) || !ns_store_map(scenes, fileno(file), 0, false)))
        status = ns_fail(err, NS_FAILED, "cannot keep the scenes in a temporary file: %s",
                         strerror(errno));
    fclose(file);
    return status;
}

static ns_status plant(ns_scenes *scenes, const ns_config *config, ns_error *err)
{
    FILE *memory = fdopen(memfd_create("planted scenes", 0), "w+b");
    if (!memory)
        return ns_fail(err, NS_FAILED, "cannot make a file in memory: %s", strerror(errno));
    return map_written(scenes, memory, ns_write_planted(config, memory, err), err);
}

/* In turns, so that a rank converts only where nobody before it has left a cache: rank 0, the
 * first rank of each other host, and the rest. */
static ns_status open_in_turns(ns_scenes *scenes, const ns_config *config,
                               const ns_scene_format *format, const ns_sources *sources,
                               ns_comm *host, ns_error *err)
{
    int own_turn = host->rank == 0 ? 0 : host->local_rank == 0 ? 1 : 2;
    for (int turn = 0; turn < 3; turn++) {
        ns_status status = NS_OK;
        if (turn == own_turn)
            status = ns_cache_open(scenes, config, format, sources, turn < 2, err);
        NS_TRY(ns_comm_agree(host, status, err));
    }
    return NS_OK;
}

static ns_status check_agreement(const ns_scenes *scenes, ns_comm *host, ns_error *err)
{
    uint64_t first = scenes->fingerprint;
    host->broadcast(host, &first, sizeof first, 0);
    ns_status status = NS_OK;
    if (first != scenes->fingerprint)
        status = ns_fail(err, NS_BAD_INPUT, "the scene data differs from what rank 0 read");
    return ns_comm_agree(host, status, err);
}

ns_status ns_scenes_load(ns_scenes *scenes, const ns_config *config, ns_comm *host, ns_error *err)
{
    *scenes = (ns_scenes){.store = NS_NEW(struct ns_scene_store, 1)};
    const ns_scene_format *format = formats[ns_config_choice(config, "data.format")];
    ns_sources sources;
    ns_status status = ns_comm_agree(host, ns_sources_find(&sources, format, config, err), err);
    if (status == NS_OK)
        status = format == &planted ? ns_comm_agree(host, plant(scenes, config, err), err)
                                    : open_in_turns(scenes, config, format, &sources, host, err);
    ns_sources_free(&sources);
    NS_TRY(status);
    NS_TRY(check_agreement(scenes, host, err));
    return ns_scenes_hold_out(scenes, config, host, err);
}

static ns_status give_vocabulary(ns_scene_builder *builder, const ns_scene_vocabulary *given,
                                 ns_error *err)
{
    for (int i = 0; i < given->classes.count; i++)
        NS_TRY(ns_scene_builder_add_name(builder, &builder->classes, given->classes.names[i], err));
    for (int i = 0; i < given->predicates.count; i++)
        NS_TRY(ns_scene_builder_add_name(builder, &builder->predicates, given->predicates.names[i],
                                         err));
    for (int i = 0; i < given->class_ids.count; i++)
        ns_text_list_add(&builder->class_ids, given->class_ids.names[i]);
    return NS_OK;
}

static ns_status read_new(ns_scenes *scenes, ns_scene_builder *builder, const char *path,
                          const char *features, ns_error *err)
{
    bool coco = ns_json_has_section(path, "images") || ns_json_has_section(path, "annotations");
    if (coco) {
        builder->sources[NS_SOURCE_TEST] = path;
        builder->sources[NS_SOURCE_REGIONS] = features ? path : NULL;
        builder->sources[NS_SOURCE_REGION_FEATURES] = features;
    } else {
        builder->sources[NS_SOURCE_DETECTIONS] = path;
        builder->sources[NS_SOURCE_FEATURES] = features;
    }
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    NS_TRY(ns_scratch_open(&builder->spill, folder, err));
    NS_TRY(ns_scene_builder_read(builder, coco ? &ns_coco_format : NULL, err));
    FILE *out;
    NS_TRY(ns_scratch_open(&out, folder, err));
    return map_written(scenes, out, ns_scene_builder_write(builder, out, 0, err), err);
}

ns_status ns_scenes_read_new(ns_scenes *scenes, const char *path, const char *features,
                             const ns_scene_vocabulary *vocabulary, const ns_config *config,
                             ns_error *err)
{
    *scenes = (ns_scenes){.store = NS_NEW(struct ns_scene_store, 1)};
    NS_TRY(ns_source_check(path, err));
    char *absolute = ns_absolute_path(path);
    ns_scene_builder builder = ns_scene_builder_new(config, &scenes->store->diagnostics);
    builder.new_scenes = true;
    /* A run of the first edition was lax with its own data, which says nothing of new scenes. */
    builder.skips_dangling &= ns_config_is_set(config, "data.skip_dangling");
    if (!ns_config_is_set(config, "data.misscaled_boxes"))
        builder.misscaled = NS_MISSCALED_STOP;
    ns_status status = give_vocabulary(&builder, vocabulary, err);
    if (status == NS_OK)
        status = read_new(scenes, &builder, absolute, features, err);
    if (builder.spill)
        fclose(builder.spill);
    ns_scene_builder_free(&builder);
    free(absolute);
    return status;
}
