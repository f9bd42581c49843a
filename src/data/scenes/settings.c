#include "data/scenes/settings.h"

#include <string.h>

#include "core/random.h"
#include "data/scenes/scenes.h"
#include "data/scenes/store.h"

/* The names of caches depend on the order of these keys. */
const ns_key ns_scene_keys[] = {
    {"data.format", NS_KEY_CHOICE, NULL, .choices = NS_SCENE_FORMAT_NAMES,
     .meaning = "The layout of the annotations. Write your own data as `coco`, with two more lists "
                "for the relations. `planted` and `rendered` generate their scenes."},
    {"data.dir", NS_KEY_PATH, .default_value = "",
     .meaning = "The folder of the data set's files. Without it, vocabularies, sizes and objects "
                "are sought beside `data.annotations` or `data.train`."},
    {"data.annotations", NS_KEY_PATH, .default_value = "",
     .meaning = "The main file of PSG, raw Visual Genome or VG150, or the only one of GQA."},
    {"data.train", NS_KEY_PATH, .default_value = "",
     .meaning =
         "The training file of `coco`, `vrd` or `gqa`, if it is not the usual one in `data.dir`."},
    {"data.validation", NS_KEY_PATH, .default_value = "",
     .meaning = "The validation file of `coco` or `gqa`."},
    {"data.test", NS_KEY_PATH, .default_value = "",
     .meaning = "The test file of `coco`, `vrd` or `gqa`."},
    {"data.images", NS_KEY_PATH, .default_value = "", .meaning = "The folder of the pictures."},
    {"data.panoptic", NS_KEY_PATH, .default_value = "",
     .meaning = "The folder that the names of the annotated panoptic PNGs are relative to."},
    {"data.validation_share", NS_KEY_REAL, "0.1", .high = 0.9,
     .meaning = "If the files give no validation images, this share of the training images is held "
                "out, after the test's."},
    {"data.test_share", NS_KEY_REAL, "0.2", .high = 0.9,
     .meaning = "If the files give no test images, this share of the training images is held out."},
    {"data.vg150_validation", NS_KEY_INT, "-1", .low = -1, .high = 1e9, .former = "5000",
     .meaning =
         "The number of VG150's validation images. 0 goes by `data.validation_share`. -1 takes the "
         "benchmark's 5,000 if 50,000 training images have relations, and otherwise the share."},
    {"data.overlap", NS_KEY_CHOICE, "split", .choices = NS_OVERLAP_NAMES, .former = "drop",
     .meaning = "The guard against data leakage. `split`: no picture lies in two splits. `drop`: "
                "splits go by image id alone, and only the test loses overlapping images. `keep`: "
                "nothing is left out."},
    {"data.skip_dangling", NS_KEY_BOOL, "false", .former = "true",
     .meaning = "Skips references to an entity, image or class that does not exist. Otherwise they "
                "are errors."},
    {"data.skip_bad_pictures", NS_KEY_BOOL, .default_value = "false",
     .meaning = "With vision or a detector: skips images whose picture or mask is unreadable, or "
                "of another shape than annotated."},
    {"data.misscaled_boxes", NS_KEY_CHOICE, "stop", .choices = NS_MISSCALED_NAMES, .former = "keep",
     .meaning = "What happens to boxes that are not in their image's pixels: `stop` is an error, "
                "`skip` drops them, and `keep` clips them."},
    {"data.levels", NS_KEY_LIST, "[]", .high = UINT16_MAX, .former = "[0, 65535]",
     .meaning = "With vision or a detector: `[black, white]`, the 16-bit samples that become black "
                "and white. Empty: measured on the training pictures."},
    {"data.missing_size", NS_KEY_CHOICE, "picture", .choices = NS_MISSING_SIZE_NAMES,
     .former = "boxes",
     .meaning = "What gives an image its size where none is recorded: its picture, or the extent "
                "of its boxes."},
    {"data.max_entities", NS_KEY_INT, "1024", .low = 2, .high = NS_MAX_ENTITIES, .former = "128",
     .meaning = "An image with more entities keeps those with the most relations."},
    {"data.classes", NS_KEY_PATH, .default_value = "",
     .meaning = "The names of the classes. For VRD it is a JSON array. For raw Visual Genome and "
                "GQA it is that in a `.json` file, and otherwise a name on each line."},
    {"data.predicates", NS_KEY_PATH, .default_value = "",
     .meaning = "The names of the predicates, written like `data.classes`."},
    {"data.dictionary", NS_KEY_PATH, .default_value = "",
     .meaning = "The vocabulary as a `VG-SGG-dicts.json`, for VG150, raw Visual Genome or GQA. GQA "
                "also takes `GQA_200_ID_Info.json`."},
    {"data.commonest_classes", NS_KEY_INT, "150", .low = 1, .high = NS_MAX_CLASSES,
     .meaning = "Raw Visual Genome and GQA keep this many of the commonest classes, if no file "
                "gives the vocabulary."},
    {"data.commonest_predicates", NS_KEY_INT, "50", .low = 1, .high = NS_MAX_PREDICATES,
     .meaning = "The same as `data.commonest_classes`, for predicates."},
    {"data.left_right", NS_KEY_BOOL, .default_value = "false",
     .meaning =
         "Whether GQA's commonest predicates include `to the left of` and `to the right of`."},
    {"data.class_aliases", NS_KEY_PATH, .default_value = "",
     .meaning = "For raw Visual Genome and GQA: a file whose lines list class names, separated by "
                "commas, which all become the first."},
    {"data.predicate_aliases", NS_KEY_PATH, .default_value = "",
     .meaning = "The same as `data.class_aliases`, for predicates."},
    {"data.detections", NS_KEY_PATH, .default_value = "",
     .meaning = "An object detector's output, in COCO's results format, for the task `sgdet`."},
    {"data.features", NS_KEY_PATH, .default_value = "",
     .meaning = "A `.npy` file with a row of features for each of `data.detections`."},
    {"data.regions", NS_KEY_PATH, .default_value = "",
     .meaning = "A file of boxes, written like detections, that bring features to the annotated "
                "entities."},
    {"data.region_features", NS_KEY_PATH, .default_value = "",
     .meaning = "A `.npy` file with a row of features for each of `data.regions`."},
    {"data.max_detections", NS_KEY_INT, "64", .low = 2, .high = NS_MAX_ENTITIES,
     .meaning = "An image keeps this many of its best detections."},
    {"data.cache", NS_KEY_PATH, .default_value = "",
     .meaning = "The cache folder for converted annotations. Empty: `$XDG_CACHE_HOME/nesy`, or "
                "else `~/.cache/nesy`."},
    {"data.train_scenes", NS_KEY_INT, "2000", .low = 1, .high = 1e6,
     .meaning = "The number of planted or rendered scenes for training."},
    {"data.validation_scenes", NS_KEY_INT, "200", .high = 1e6,
     .meaning = "The number of planted or rendered scenes for validation."},
    {"data.test_scenes", NS_KEY_INT, "500", .high = 1e6,
     .meaning = "The number of planted or rendered scenes for the test."},
    {"data.base_predicates", NS_KEY_INT, "6", .low = 6, .high = NS_MAX_PREDICATES - 6,
     .meaning = "The base predicates of planted scenes. Those past the sixth only distract."},
    {"data.density", NS_KEY_REAL, "0.1", .high = 1,
     .meaning = "The probability that a planted base predicate holds for a pair."},
    {"data.planted_features", NS_KEY_INT, "0", .high = NS_MAX_FEATURES,
     .meaning = "The length of a planted entity's feature vector."},
    {"data.planted_rival", NS_KEY_BOOL, .default_value = "false",
     .meaning = "Also plants the predicate `h6`, whose rule needs negation."},
    {"data.planted_detections", NS_KEY_BOOL, .default_value = "false",
     .meaning = "Imitates a detector on planted scenes."},
    {"data.render_seed", NS_KEY_INT, "1", .high = 1e15,
     .meaning = "The seed of rendered scenes, which do not depend on `seed`."},
    {"data.render_side", NS_KEY_INT, "96", .low = 32, .high = 2048,
     .meaning = "The side of a rendered picture, in pixels."},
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
