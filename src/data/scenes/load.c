#include "data/scenes/load.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/random.h"
#include "data/cache.h"
#include "data/scenes/builder/write.h"
#include "data/scenes/cache.h"
#include "data/scenes/formats/formats.h"
#include "data/scenes/formats/planted.h"
#include "data/scenes/splits.h"
#include "data/scenes/store_file.h"

#define SAMPLED_SCENES 64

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

static ns_status plant(ns_scenes *scenes, const ns_scene_settings *settings, ns_error *err)
{
    FILE *memory = fdopen(memfd_create("planted scenes", 0), "w+b");
    if (!memory)
        return ns_fail(err, NS_FAILED, "cannot make a file in memory: %s", strerror(errno));
    return map_written(scenes, memory, ns_write_planted(settings, memory, err), err);
}

static ns_status open_in_turns(ns_scenes *scenes, const ns_scene_settings *settings,
                               const ns_sources *sources, ns_comm *host, ns_error *err)
{
    for (ns_cache_turn turn = NS_FIRST_RANK; turn < NS_CACHE_TURNS; turn++) {
        ns_status status = NS_OK;
        if (turn == ns_cache_turn_of(host))
            status = ns_scene_cache_open(scenes, settings, sources, turn != NS_OTHER_RANKS, err);
        NS_TRY(ns_comm_agree(host, status, err));
    }
    return NS_OK;
}

/* Returns how many it leaves out for each that it keeps, of training's. */
static double render_only_a_sample(ns_scene_settings *settings)
{
    int64_t wanted = settings->scenes[NS_TRAIN];
    for (ns_split_id id = NS_TRAIN; id <= NS_TEST; id++) {
        if (settings->scenes[id] > SAMPLED_SCENES) {
            settings->scenes[id] = SAMPLED_SCENES;
            settings->hash = ns_subkey(settings->hash, id);
        }
    }
    return (double)(wanted - settings->scenes[NS_TRAIN]) / SAMPLED_SCENES;
}

ns_status ns_scenes_load(ns_scenes *scenes, const ns_config *config, ns_comm *host, ns_error *err)
{
    return ns_scenes_load_to_depth(scenes, config, NS_WHOLE_DATA, host, err);
}

ns_status ns_scenes_load_to_depth(ns_scenes *scenes, const ns_config *config, ns_data_depth depth,
                                  ns_comm *host, ns_error *err)
{
    *scenes = (ns_scenes){.store = NS_NEW(struct ns_scene_store, 1)};
    ns_scene_settings settings = ns_scene_settings_from(config);
    settings.depth = depth;
    bool samples = depth == NS_DATA_OUTLINE && settings.format == NS_RENDERED_FORMAT;
    double left_out = samples ? render_only_a_sample(&settings) : 0;
    ns_sources sources;
    ns_status status = ns_comm_agree(
        host, ns_sources_find(&sources, ns_scene_formats[settings.format], &settings, err), err);
    if (status == NS_OK)
        status = settings.format == NS_PLANTED_FORMAT
                     ? ns_comm_agree(host, plant(scenes, &settings, err), err)
                     : open_in_turns(scenes, &settings, &sources, host, err);
    ns_sources_free(&sources);
    NS_TRY(status);
    scenes->left_out = left_out;
    NS_TRY(ns_check_same_data(host, scenes->fingerprint,
                              "the scene data differs from what rank 0 read", err));
    return ns_scenes_hold_out(scenes, &settings, host, err);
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
    NS_TRY(ns_source_stat(path, &(struct stat){0}, err));
    char *absolute = ns_absolute_path(path);
    ns_scene_settings settings = ns_scene_settings_from(config);
    /* A run of the first edition was lax with its own data, which says nothing of new scenes. */
    settings.skip_dangling &= ns_config_is_set(config, "data.skip_dangling");
    if (!ns_config_is_set(config, "data.misscaled_boxes"))
        settings.misscaled = NS_MISSCALED_STOP;
    ns_scene_builder builder = ns_scene_builder_new(&settings, &scenes->store->diagnostics);
    builder.new_scenes = true;
    ns_status status = give_vocabulary(&builder, vocabulary, err);
    if (status == NS_OK)
        status = read_new(scenes, &builder, absolute, features, err);
    if (builder.spill)
        fclose(builder.spill);
    ns_scene_builder_free(&builder);
    free(absolute);
    return status;
}
