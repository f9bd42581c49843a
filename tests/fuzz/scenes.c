/* The first byte, from '0', picks a format, and form feeds part its files. What is read becomes a
 * store. */
#include "data/cache.h"
#include "data/scenes/builder/write.h"
#include "data/scenes/formats/formats.h"
#include "data/scenes/sources.h"
#include "data/scenes/store_file.h"
#include "tests/fuzz/folder.h"

static const struct {
    const char *name;
    const ns_scene_format *format;
    const char *files[7];
} choices[] = {
    {"coco", &ns_coco_format, {"train.json", "found.json", "test.json"}},
    {"psg", &ns_psg_format, {"psg.json", "found.json"}},
    {"vrd",
     &ns_vrd_format,
     {"annotations_train.json", "annotations_test.json", "objects.json", "predicates.json",
      "train_image_metadata.json", "test_image_metadata.json"}},
    {"visual_genome",
     &ns_visual_genome_format,
     {"relationships.json", "objects.json", "image_data.json", "object_alias.txt",
      "dictionary.json"}},
    {"gqa",
     &ns_gqa_format,
     {"train_sceneGraphs.json", "val_sceneGraphs.json", "dictionary.json", "found.json"}},
};

static void check_scenes(const ns_scenes *scenes)
{
    for (ns_split_id id = NS_TRAIN; id <= NS_TEST; id++) {
        for (int64_t index = 0; index < scenes->counts[id]; index++) {
            ns_scene scene = ns_scene_at(scenes, id, index);
            for (int at = 0; at < scene.relation_count; at++) {
                const ns_relation *relation = &scene.relations[at];
                FUZZ_REQUIRE(relation->subject < scene.annotated.count &&
                             relation->object < scene.annotated.count &&
                             relation->predicate < scenes->vocabulary.predicates.count);
            }
        }
    }
}

static void convert(const ns_scene_format *format, const ns_sources *sources,
                    const ns_scene_settings *settings)
{
    ns_scenes scenes = {.store = NS_NEW(struct ns_scene_store, 1)};
    ns_scene_builder builder = ns_scene_builder_new(settings, &scenes.store->diagnostics);
    memcpy(builder.sources, sources->paths, sizeof builder.sources);
    ns_error err;
    FILE *out;
    FUZZ_REQUIRE(ns_scratch_open(&builder.spill, fuzz_folder, &err) == NS_OK &&
                 ns_scratch_open(&out, fuzz_folder, &err) == NS_OK);
    if (ns_scene_builder_read(&builder, format, &err) == NS_OK &&
        ns_scene_builder_write(&builder, out, 0, &err) == NS_OK) {
        FUZZ_REQUIRE(fflush(out) == 0 && ns_store_map(&scenes, fileno(out), 0, true));
        check_scenes(&scenes);
    }
    fclose(out);
    fclose(builder.spill);
    ns_scene_builder_free(&builder);
    ns_scenes_free(&scenes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static ns_config *config;
    if (!config)
        ns_config_declare(config = ns_config_new(), ns_scene_keys);
    if (size == 0)
        return 0;
    int choice = (uint8_t)(data[0] - '0') % NS_COUNT(choices);
    fuzz_put_parts(choices[choice].files, data + 1, size - 1);
    ns_config_set_text(config, "data.format", choices[choice].name);
    ns_config_set_text(config, "data.dir", fuzz_folder);
    fuzz_set_file(config, "data.detections", "found.json");
    fuzz_set_file(config, "data.dictionary", "dictionary.json");
    ns_sources sources;
    ns_scene_settings settings = ns_scene_settings_from(config);
    if (ns_sources_find(&sources, choices[choice].format, &settings, &(ns_error){""}) == NS_OK)
        convert(choices[choice].format, &sources, &settings);
    ns_sources_free(&sources);
    fuzz_put_parts(choices[choice].files, NULL, 0);
    return 0;
}
