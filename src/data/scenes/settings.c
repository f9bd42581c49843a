#include "data/scenes/settings.h"

#include <string.h>

#include "core/random.h"
#include "data/scenes/scenes.h"
#include "data/scenes/store.h"

/* The names of caches depend on the order of these keys. */
const ns_key ns_scene_keys[] = {
    {"data.format", NS_KEY_CHOICE, NULL, .choices = NS_SCENE_FORMAT_NAMES},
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
    {"data.overlap", NS_KEY_CHOICE, "split", .choices = NS_OVERLAP_NAMES, .former = "drop"},
    {"data.skip_dangling", NS_KEY_BOOL, "false", .former = "true"},
    {"data.skip_bad_pictures", NS_KEY_BOOL, .default_value = "false"},
    {"data.misscaled_boxes", NS_KEY_CHOICE, "stop", .choices = NS_MISSCALED_NAMES,
     .former = "keep"},
    {"data.levels", NS_KEY_LIST, "[]", .high = UINT16_MAX, .former = "[0, 65535]"},
    {"data.missing_size", NS_KEY_CHOICE, "picture", .choices = NS_MISSING_SIZE_NAMES,
     .former = "boxes"},
    {"data.max_entities", NS_KEY_INT, "1024", .low = 2, .high = NS_MAX_ENTITIES, .former = "128"},
    {"data.classes", NS_KEY_PATH, .default_value = ""},
    {"data.predicates", NS_KEY_PATH, .default_value = ""},
    {"data.dictionary", NS_KEY_PATH, .default_value = ""},
    {"data.commonest_classes", NS_KEY_INT, "150", .low = 1, .high = NS_MAX_CLASSES},
    {"data.commonest_predicates", NS_KEY_INT, "50", .low = 1, .high = NS_MAX_PREDICATES},
    {"data.left_right", NS_KEY_BOOL, .default_value = "false"},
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
    {"data.planted_rival", NS_KEY_BOOL, .default_value = "false"},
    {"data.planted_detections", NS_KEY_BOOL, .default_value = "false"},
    {"data.render_seed", NS_KEY_INT, "1", .high = 1e15},
    {"data.render_side", NS_KEY_INT, "96", .low = 32, .high = 2048},
    {0},
};

const char *const ns_source_keys[NS_SOURCES] = {
    [NS_SOURCE_TRAIN] = "data.train",
    [NS_SOURCE_VALIDATION] = "data.validation",
    [NS_SOURCE_TEST] = "data.test",
    [NS_SOURCE_ANNOTATIONS] = "data.annotations",
    [NS_SOURCE_CLASSES] = "data.classes",
    [NS_SOURCE_PREDICATES] = "data.predicates",
    [NS_SOURCE_DICTIONARY] = "data.dictionary",
    [NS_SOURCE_CLASS_ALIASES] = "data.class_aliases",
    [NS_SOURCE_PREDICATE_ALIASES] = "data.predicate_aliases",
    [NS_SOURCE_DETECTIONS] = "data.detections",
    [NS_SOURCE_FEATURES] = "data.features",
    [NS_SOURCE_REGIONS] = "data.regions",
    [NS_SOURCE_REGION_FEATURES] = "data.region_features",
};

static uint64_t hash_keys(const ns_config *config)
{
    uint64_t hash = NS_STORE_VERSION;
    for (const ns_key *key = ns_scene_keys; key->name; key++) {
        /* Caches from before this key keep their names. */
        if (strcmp(key->name, "data.left_right") == 0 && !ns_config_bool(config, key->name))
            continue;
        if (key->type == NS_KEY_INT || key->type == NS_KEY_REAL) {
            double number = key->type == NS_KEY_INT ? (double)ns_config_int(config, key->name)
                                                    : ns_config_real(config, key->name);
            hash = ns_hash(hash, &number, sizeof number);
        } else if (key->type == NS_KEY_BOOL) {
            hash = ns_subkey(hash, ns_config_bool(config, key->name));
        } else if (key->type != NS_KEY_LIST && strcmp(key->name, "data.cache") != 0) {
            const char *text = ns_config_text(config, key->name); /* NULL for a missing format */
            hash = text ? ns_hash(hash, text, strlen(text)) : hash;
        }
    }
    return hash;
}

ns_scene_settings ns_scene_settings_from(const ns_config *config)
{
    ns_scene_settings s = {
        .config = config,
        .hash = hash_keys(config),
        .format = (ns_scene_format_id)ns_config_choice(config, "data.format"),
        .format_name = ns_config_text(config, "data.format"),
        .seed = ns_config_has(config, "seed") ? (uint64_t)ns_config_int(config, "seed") : 0,
        .threads = ns_config_has(config, "threads") ? (int)ns_config_int(config, "threads") : 0,
        /* The key's enum lies in a layer above. */
        .uses_images = ns_config_has(config, "vision.model") &&
                       !ns_key_matches(ns_config_text(config, "vision.model"), "none"),
        .dir = ns_config_text(config, "data.dir"),
        .images = ns_config_text(config, "data.images"),
        .panoptic = ns_config_text(config, "data.panoptic"),
        .validation_share = ns_config_real(config, "data.validation_share"),
        .test_share = ns_config_real(config, "data.test_share"),
        .vg150_validation = ns_config_int(config, "data.vg150_validation"),
        .overlap = ns_overlap_of(config),
        .skip_dangling = ns_config_bool(config, "data.skip_dangling"),
        .skip_bad_images = ns_config_bool(config, "data.skip_bad_pictures"),
        .misscaled = (ns_misscaled)ns_config_choice(config, "data.misscaled_boxes"),
        .missing_size = (ns_missing_size)ns_config_choice(config, "data.missing_size"),
        .max_entities = (int)ns_config_int(config, "data.max_entities"),
        .max_detections = (int)ns_config_int(config, "data.max_detections"),
        .commonest_classes = (int)ns_config_int(config, "data.commonest_classes"),
        .commonest_predicates = (int)ns_config_int(config, "data.commonest_predicates"),
        .left_right = ns_config_bool(config, "data.left_right"),
        .scenes = {ns_config_int(config, "data.train_scenes"),
                   ns_config_int(config, "data.validation_scenes"),
                   ns_config_int(config, "data.test_scenes")},
        .planted = {.base_predicates = (int)ns_config_int(config, "data.base_predicates"),
                    .feature_size = (int)ns_config_int(config, "data.planted_features"),
                    .density = (float)ns_config_real(config, "data.density"),
                    .rival = ns_config_bool(config, "data.planted_rival"),
                    .detections = ns_config_bool(config, "data.planted_detections")},
        .rendered = {.seed = ns_config_int(config, "data.render_seed"),
                     .side = ns_config_int(config, "data.render_side")}};
    for (ns_source source = 0; source < NS_SOURCES; source++)
        s.sources[source] =
            ns_source_keys[source] ? ns_config_text(config, ns_source_keys[source]) : "";
    return s;
}
