#include "data/images/load.h"

#include <unistd.h>

#include "core/memory.h"
#include "data/content.h"
#include "data/images/agreement.h"
#include "data/images/compose.h"
#include "data/images/dataset_digest.h"
#include "data/images/format.h"
#include "data/images/given.h"
#include "data/images/mnist.h"
#include "data/levels.h"
#include "data/manifest/image_cache.h"
#include "data/manifest/manifest_hold_out.h"
#include "data/synthetic/generate.h"

#define MAX_EXAMPLES 1e8
#define LONGEST_SIDE 2048

const ns_key ns_data_keys[] = {
    {"data.format", NS_KEY_CHOICE, "mnist", .choices = NS_FORMAT_NAMES},
    {"data.dir", NS_KEY_PATH, .default_value = ""},
    {"data.combinations", NS_KEY_TABLE, "()", .high = NS_IDX_CLASSES - 1},
    {"data.extra_combinations", NS_KEY_TABLE, "()", .high = NS_IDX_CLASSES - 1},
    {"data.ood1", NS_KEY_TABLE, "()", .high = NS_IDX_CLASSES - 1},
    {"data.ood2", NS_KEY_TABLE, "()", .high = NS_IDX_CLASSES - 1},
    {"data.train_examples", NS_KEY_INT, "0", .high = MAX_EXAMPLES},
    {"data.validation_examples", NS_KEY_INT, "0", .high = MAX_EXAMPLES},
    {"data.test_examples", NS_KEY_INT, "5000", .low = 1, .high = MAX_EXAMPLES},
    {"data.validation_share", NS_KEY_REAL, "0.1", .low = 0.001, .high = 0.9},
    {"data.train", NS_KEY_PATH, .default_value = ""},
    {"data.validation", NS_KEY_PATH, .default_value = ""},
    {"data.test", NS_KEY_PATH, .default_value = ""},
    {"data.ood1_file", NS_KEY_PATH, .default_value = ""},
    {"data.ood2_file", NS_KEY_PATH, .default_value = ""},
    {"data.test_share", NS_KEY_REAL, "0.2", .high = 0.9},
    {"data.split_rows", NS_KEY_BOOL, "true", .former = "false"},
    {"data.overlap", NS_KEY_CHOICE, "split", .choices = "split, drop, keep", .former = "drop"},
    {"data.skip_bad_pictures", NS_KEY_BOOL, .default_value = "false"},
    {"data.skip_unsatisfiable", NS_KEY_BOOL, .default_value = "false"},
    {"data.skip_nonconforming", NS_KEY_BOOL, .default_value = "false"},
    {"data.label_from", NS_KEY_CHOICE, "initial", .choices = "initial, folder"},
    {"data.label_codes", NS_KEY_NAMED_TEXT, .default_value = "{}"},
    {"data.name_concept", NS_KEY_TEXT, .default_value = ""},
    {"data.concept_labels", NS_KEY_PATH, .default_value = ""},
    {"data.withheld_share", NS_KEY_REAL, "0.5", .high = 0.9, .former = "0"},
    {"data.labelled_per_value", NS_KEY_INT, "0", .high = MAX_EXAMPLES},
    {"data.extra_label_examples", NS_KEY_INT, "10", .high = MAX_EXAMPLES},
    {"data.random_extra_labels", NS_KEY_BOOL, .default_value = "false"},
    {"data.size", NS_KEY_LIST, "[]", .low = 1, .high = LONGEST_SIDE},
    {"data.channels", NS_KEY_INT, "0", .high = 3},
    {"data.levels", NS_KEY_LIST, "[]", .high = UINT16_MAX, .former = "[0, 65535]"},
    {"data.cache", NS_KEY_PATH, .default_value = ""},
    {0},
};

/* A key that the format would pass over must not look as if it were obeyed. */
static ns_status check_passed_over(const ns_config *config, bool scaled_later, ns_error *err)
{
    static const char *const tables[] = {"data.extra_combinations", "data.combinations",
                                         "data.ood1", "data.ood2"};
    ns_format_id format = ns_data_format(config);
    int refused = format == NS_MNIST_FORMAT ? 0 : ns_data_generator(config) ? NS_COUNT(tables) : 1;
    for (int at = 0; at < refused; at++) {
        if (ns_config_table(config, tables[at])->rows > 0)
            return ns_config_fail(config, tables[at], err, "needs data.format = \"mnist\"");
    }
    const char *key = NULL;
    if (format == NS_MNIST_FORMAT)
        key = ns_config_table(config, "data.size")->columns > 0 && !scaled_later ? "data.size"
              : ns_config_int(config, "data.channels") > 0                       ? "data.channels"
                                                                                 : NULL;
    bool has_files =
        format == NS_MANIFEST_FORMAT || format == NS_VOC_FORMAT || format == NS_FACADES_FORMAT;
    for (int id = NS_SPLITS - 1; !has_files && id >= 0; id--)
        key = *ns_config_text(config, ns_manifest_keys[id]) ? ns_manifest_keys[id] : key;
    return key ? ns_config_fail(config, key, err, "needs data.format = \"manifest\"") : NS_OK;
}

static ns_status check_settings(const ns_config *config, bool scaled_later, ns_error *err)
{
    NS_TRY(check_passed_over(config, scaled_later, err));
    int sides = ns_config_table(config, "data.size")->columns;
    int64_t channels = ns_config_int(config, "data.channels");
    if (sides > 2)
        return ns_config_fail(config, "data.size", err, "expected [height, width] or [side]");
    if (channels == 2)
        return ns_config_fail(config, "data.channels", err,
                              "expected 1 for grey, 3 for colour or 0 to decide by the pictures");
    return ns_check_levels(config, err);
}

/* The ranks divide the image index's images by number. */
static uint64_t image_index_hash(const ns_manifest_set *set)
{
    const ns_interner *regions = &set->image_index->regions;
    uint64_t key =
        ns_hash((uint64_t)set->image_index->files.keys.count, set->ends, sizeof set->ends);
    return ns_hash(key, regions->words, (size_t)regions->word_count * sizeof(int64_t));
}

static uint64_t selection_hash(const ns_selection *selection)
{
    uint64_t key = 0;
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++)
        key = ns_hash(key, selection->images[id], (size_t)selection->counts[id] * sizeof(int32_t));
    return key;
}

/* No device is open yet, so the ranks of a host divide its cores themselves. */
static int decoding_threads(const ns_config *config, const ns_comm *host)
{
    int64_t wanted = ns_config_has(config, "threads") ? ns_config_int(config, "threads") : 0;
    int64_t share = NS_MAX(1, sysconf(_SC_NPROCESSORS_ONLN) / host->local_size);
    return (int)(wanted > 0 ? wanted : NS_MIN(share, ns_default_threads()));
}

static ns_status select_images(ns_dataset *dataset, ns_selection *selection, ns_manifest_set *set,
                               ns_inspection *inspection, const ns_image_scan *scan,
                               const ns_knowledge *knowledge, ns_error *err)
{
    ns_comm *host = scan->host;
    ns_image_index *image_index = &selection->image_index;
    NS_TRY(ns_comm_agree(host, ns_manifest_set_read(set, image_index, scan->config, knowledge, err),
                         err));
    NS_TRY(ns_dataset_agree(dataset, knowledge, image_index_hash(set), host, err));
    NS_TRY(ns_inspect_images(inspection, image_index, set->ends, NS_COUNT(set->ends), scan->config,
                             host, scan->threads, err));
    int32_t symbols = ns_find_symbols(set, inspection->facts);
    NS_TRY(ns_comm_agree(host, ns_manifest_splits(dataset, selection, set, inspection->facts, err),
                         err));
    dataset->symbols = symbols;
    return ns_dataset_agree(dataset, knowledge, selection_hash(selection), host, err);
}

static ns_status load_manifests(ns_dataset *dataset, const ns_config *config, ns_extent later_size,
                                const ns_knowledge *knowledge, ns_comm *host, ns_error *err)
{
    ns_selection selection = {0};
    ns_manifest_set set;
    ns_inspection inspection = {0};
    ns_image_scan scan = {&selection, &inspection, config, host, decoding_threads(config, host),
                          later_size, {0}};
    ns_status status = select_images(dataset, &selection, &set, &inspection, &scan, knowledge, err);
    ns_manifest_set_free(&set);
    if (status == NS_OK) {
        dataset->levels = scan.levels = ns_image_scan_levels(&scan);
        status = ns_image_cache_open(dataset, &scan, err);
    }
    if (status == NS_OK)
        dataset->source = ns_dataset_hash(dataset, knowledge);
    ns_inspection_free(&inspection);
    ns_selection_free(&selection);
    return status;
}

const ns_generator *ns_data_generator(const ns_config *config)
{
    ns_format_id format = ns_data_format(config);
    return format == NS_KANDINSKY_FORMAT    ? &ns_kandinsky_generator
           : format == NS_OBJECTMATH_FORMAT ? &ns_objectmath_generator
           : format == NS_FACADES_FORMAT    ? &ns_facades_generator
                                            : NULL;
}

static ns_status load_format(ns_dataset *dataset, const ns_config *config, ns_extent later_size,
                             const ns_knowledge *knowledge, ns_comm *host, ns_error *err)
{
    const ns_generator *generator = ns_data_generator(config);
    if (generator)
        return ns_dataset_generate(dataset, generator, config, knowledge, host,
                                   decoding_threads(config, host), err);
    if (ns_data_format(config) == NS_MNIST_FORMAT)
        return ns_comm_agree(host, ns_dataset_compose(dataset, config, knowledge, err), err);
    return load_manifests(dataset, config, later_size, knowledge, host, err);
}

ns_status ns_dataset_load(ns_dataset *dataset, const ns_config *config,
                          const ns_knowledge *knowledge, ns_comm *host, ns_error *err)
{
    return ns_dataset_load_for_size(dataset, config, (ns_extent){0}, knowledge, host, err);
}

ns_status ns_dataset_load_for_size(ns_dataset *dataset, const ns_config *config,
                                   ns_extent later_size, const ns_knowledge *knowledge,
                                   ns_comm *host, ns_error *err)
{
    *dataset = (ns_dataset){0};
    NS_TRY(ns_comm_agree(host, check_settings(config, later_size.height > 0, err), err));
    NS_TRY(load_format(dataset, config, later_size, knowledge, host, err));
    for (ns_split *split = dataset->splits; split < dataset->splits + NS_SPLITS; split++)
        split->contents = split->contents ? split->contents : ns_image_set_contents(&split->images);
    return ns_comm_agree(host, ns_give_per_value(dataset, config, &knowledge->vocabulary, err),
                         err);
}
