/* The first byte picks: 0 manifests and concept labels, 1 the same while skipping labels that
 * cannot be satisfied, 2 a manifest of new inputs, 3 EXIF. No image is opened. */
#include "data/manifest/manifest.h"
#include "data/images/load.h"
#include "data/manifest/manifest_splits.h"
#include "io/images/exif.h"
#include "tests/fuzz/folder.h"

static ns_config *config;
static ns_knowledge knowledge;

static void set_up(void)
{
    config = ns_config_new();
    ns_config_declare(config, ns_data_keys);
    ns_config_declare(config, ns_knowledge_keys);
    fuzz_set(config, "knowledge={ objects = 2; concepts = { digit = 5; hue = 2; }; "
                     "label = \"digit[0] + digit[1]\"; }");
    FUZZ_REQUIRE(ns_knowledge_from_config(&knowledge, config, &(ns_error){""}) == NS_OK);
}

static void check_split(const ns_split *split, const int32_t *truth)
{
    for (int64_t at = 0; at < 2 * split->examples; at++)
        FUZZ_REQUIRE(split->image_of[at] >= 0 && split->image_of[at] < split->images.count);
    for (int64_t at = 0; at < split->images.count; at++) {
        FUZZ_REQUIRE(*split->origins[at].image && split->place[at] < split->places);
        FUZZ_REQUIRE(!truth || (truth[2 * at] < 5 && truth[2 * at + 1] < 2));
        FUZZ_REQUIRE(!split->given || (split->given[2 * at] < 5 && split->given[2 * at + 1] < 2));
    }
}

static void read_splits(bool skip, const uint8_t *data, size_t size)
{
    fuzz_put_parts((const char *[]){"train.csv", "labels.csv", "test.csv", NULL}, data, size);
    fuzz_set_file(config, "data.train", "train.csv");
    fuzz_set_file(config, "data.concept_labels", "labels.csv");
    fuzz_set_file(config, "data.test", "test.csv");
    fuzz_set(config, skip ? "data.skip_unsatisfiable=true" : "data.skip_unsatisfiable=false");
    ns_dataset dataset;
    ns_selection selection;
    ns_dataset_settings settings = ns_dataset_settings_from(config);
    if (ns_manifest_splits_without_images(&dataset, &selection, &settings, &knowledge,
                                          &(ns_error){""}) == NS_OK) {
        for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
            FUZZ_REQUIRE((dataset.splits[id].examples > 0) == (id <= NS_TEST));
            check_split(&dataset.splits[id], dataset.truth[id]);
        }
    }
    ns_dataset_free(&dataset);
    ns_selection_free(&selection);
}

static void read_inputs(const uint8_t *data, size_t size)
{
    ns_image_index image_index = {0};
    ns_manifest manifest;
    ns_status status = ns_manifest_read(&manifest, fuzz_put("new.csv", data, size), &knowledge,
                                        &image_index, NULL, &(ns_error){""});
    for (int32_t example = 0; status == NS_OK && example < manifest.examples; example++)
        FUZZ_REQUIRE(*ns_manifest_id(&manifest, example) &&
                     ns_manifest_size(&manifest, example) <= 2);
    ns_manifest_free(&manifest);
    ns_image_index_free(&image_index);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!config)
        set_up();
    if (size == 0)
        return 0;
    int choice = data[0] % 4;
    if (choice < 2) {
        read_splits(choice == 1, data + 1, size - 1);
    } else if (choice == 2) {
        read_inputs(data + 1, size - 1);
    } else {
        int orientation = ns_exif_orientation(data + 1, size - 1);
        FUZZ_REQUIRE(orientation >= 1 && orientation <= 8);
    }
    return 0;
}
