#include "data/images/load.h"

#include <unistd.h>

#include "core/memory.h"
#include "data/content.h"
#include "data/images/compose.h"
#include "data/images/dataset_digest.h"
#include "data/images/given.h"
#include "data/manifest/image_cache.h"
#include "data/manifest/manifest_hold_out.h"
#include "data/synthetic/generate.h"

/* The ranks divide the indexed images by number. */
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
static int decoding_threads(const ns_dataset_settings *settings, const ns_comm *host)
{
    int64_t share = NS_MAX(1, sysconf(_SC_NPROCESSORS_ONLN) / host->local_size);
    return settings->threads > 0 ? settings->threads : (int)NS_MIN(share, ns_default_threads());
}

static ns_status select_images(ns_dataset *dataset, ns_selection *selection, ns_manifest_set *set,
                               ns_inspection *inspection, const ns_image_plan *plan,
                               const ns_knowledge *knowledge, ns_error *err)
{
    ns_comm *host = plan->host;
    ns_image_index *image_index = &selection->image_index;
    NS_TRY(ns_comm_agree(
        host, ns_manifest_set_read(set, image_index, plan->settings, knowledge, err), err));
    NS_TRY(ns_dataset_agree(dataset, knowledge, image_index_hash(set), host, err));
    NS_TRY(ns_inspect_images(inspection, image_index, set->ends, NS_COUNT(set->ends),
                             plan->settings, host, plan->threads, err));
    int32_t symbols = ns_find_symbols(set, inspection->facts);
    NS_TRY(ns_comm_agree(host, ns_manifest_splits(dataset, selection, set, inspection->facts, err),
                         err));
    dataset->symbols = symbols;
    return ns_dataset_agree(dataset, knowledge, selection_hash(selection), host, err);
}

static ns_status load_manifests(ns_dataset *dataset, const ns_dataset_settings *settings,
                                ns_extent later_size, const ns_knowledge *knowledge, ns_comm *host,
                                ns_error *err)
{
    ns_selection selection = {0};
    ns_manifest_set set;
    ns_inspection inspection = {0};
    ns_image_plan plan = {&selection, &inspection, settings, host, decoding_threads(settings, host),
                          later_size, {0}};
    ns_status status = select_images(dataset, &selection, &set, &inspection, &plan, knowledge, err);
    ns_manifest_set_free(&set);
    if (status == NS_OK) {
        dataset->levels = plan.levels = ns_image_plan_levels(&plan);
        status = ns_image_cache_open(dataset, &plan, err);
    }
    if (status == NS_OK)
        dataset->source = ns_dataset_hash(dataset, knowledge);
    ns_inspection_free(&inspection);
    ns_selection_free(&selection);
    return status;
}

static ns_status load_format(ns_dataset *dataset, const ns_dataset_settings *settings,
                             ns_extent later_size, const ns_knowledge *knowledge, ns_comm *host,
                             ns_error *err)
{
    if (settings->generator)
        return ns_dataset_generate(dataset, settings, knowledge, host,
                                   decoding_threads(settings, host), err);
    if (settings->format == NS_MNIST_FORMAT)
        return ns_dataset_compose(dataset, settings, knowledge, host, err);
    return load_manifests(dataset, settings, later_size, knowledge, host, err);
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
    ns_dataset_settings settings = ns_dataset_settings_from(config);
    NS_TRY(
        ns_comm_agree(host, ns_dataset_settings_check(&settings, later_size.height > 0, err), err));
    NS_TRY(load_format(dataset, &settings, later_size, knowledge, host, err));
    for (ns_split *split = dataset->splits; split < dataset->splits + NS_SPLITS; split++)
        split->contents = split->contents ? split->contents : ns_image_set_contents(&split->images);
    return ns_comm_agree(host, ns_give_per_value(dataset, &settings, &knowledge->vocabulary, err),
                         err);
}
