/* The first byte picks: 0 a Pascal VOC file beside an image, 1 element lists. */
#include "data/images/load.h"
#include "data/manifest/manifest_splits.h"
#include "io/images/png.h"
#include "tests/fuzz/folder.h"

static ns_config *config;
static ns_knowledge knowledge;

static void set_up(void)
{
    config = ns_config_new();
    ns_config_declare(config, ns_data_keys);
    ns_config_declare(config, ns_knowledge_keys);
    fuzz_set(config, "knowledge={ objects = 3; fewest_objects = 1; "
                     "concepts = { element = [\"arch\", \"door\"]; }; values = { label = 2; }; "
                     "label = \"all(e <= label for e in element)\"; }");
    fuzz_set(config,
             "data={ name_concept = \"element\"; skip_nonconforming = true; test_share = 0; }");
    FUZZ_REQUIRE(ns_knowledge_from_config(&knowledge, config, &(ns_error){""}) == NS_OK);
    size_t size;
    uint8_t *png = ns_png_encode((const uint8_t[24]){0}, 4, 6, 1, &size);
    fuzz_put("1.png", png, size);
    free(png);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!config)
        set_up();
    if (size == 0)
        return 0;
    bool is_voc = data[0] % 2 == 0;
    const char *path = fuzz_put(is_voc ? "1.xml" : "lists.csv", data + 1, size - 1);
    fuzz_set(config, is_voc ? "data.format=voc" : "data.format=facades");
    ns_config_set_text(config, "data.train", is_voc ? fuzz_folder : path);
    ns_config_set_text(config, "data.validation", is_voc ? fuzz_folder : "");
    ns_dataset dataset;
    ns_selection selection;
    ns_dataset_settings settings = ns_dataset_settings_from(config);
    if (ns_manifest_splits_without_images(&dataset, &selection, &settings, &knowledge,
                                          &(ns_error){""}) == NS_OK) {
        const ns_split *train = &dataset.splits[NS_TRAIN];
        FUZZ_REQUIRE(train->examples > 0 && train->image_of[0] == 0);
        for (int64_t at = 0; at < train->images.count; at++) {
            const int32_t *box = is_voc ? train->origins[at].box : NULL;
            FUZZ_REQUIRE(!box || (box[0] < box[2] && box[1] < box[3]));
            FUZZ_REQUIRE(!dataset.truth[NS_TRAIN] || dataset.truth[NS_TRAIN][at] < 2);
        }
    }
    ns_dataset_free(&dataset);
    ns_selection_free(&selection);
    return 0;
}
