#include "data/load.h"

#include <unistd.h>

#include "core/memory.h"
#include "data/compose.h"
#include "data/generate.h"
#include "data/given.h"
#include "data/mnist.h"
#include "data/picture_cache.h"

#define MOST_EXAMPLES 1e8
#define LONGEST_SIDE 2048

/* In the order of data.format's choices. */
enum { MNIST, MANIFEST, KANDINSKY, OBJECTMATH };

const ns_key ns_data_keys[] = {
    {"data.format", NS_KEY_CHOICE, "mnist", .choices = "mnist, manifest, kandinsky, objectmath"},
    {"data.dir", NS_KEY_PATH, .fallback = ""},
    {"data.combinations", NS_KEY_TABLE, "()", .high = NS_IDX_CLASSES - 1},
    {"data.extra_combinations", NS_KEY_TABLE, "()", .high = NS_IDX_CLASSES - 1},
    {"data.ood1", NS_KEY_TABLE, "()", .high = NS_IDX_CLASSES - 1},
    {"data.ood2", NS_KEY_TABLE, "()", .high = NS_IDX_CLASSES - 1},
    {"data.train_examples", NS_KEY_INT, "0", .high = MOST_EXAMPLES},
    {"data.validation_examples", NS_KEY_INT, "0", .high = MOST_EXAMPLES},
    {"data.test_examples", NS_KEY_INT, "5000", .low = 1, .high = MOST_EXAMPLES},
    {"data.validation_share", NS_KEY_REAL, "0.1", .low = 0.001, .high = 0.9},
    {"data.train", NS_KEY_PATH, .fallback = ""},
    {"data.validation", NS_KEY_PATH, .fallback = ""},
    {"data.test", NS_KEY_PATH, .fallback = ""},
    {"data.ood1_file", NS_KEY_PATH, .fallback = ""},
    {"data.ood2_file", NS_KEY_PATH, .fallback = ""},
    {"data.test_share", NS_KEY_REAL, "0.2", .high = 0.9},
    {"data.skip_unsatisfiable", NS_KEY_BOOL, .fallback = "false"},
    {"data.concept_labels", NS_KEY_PATH, .fallback = ""},
    {"data.labelled_per_value", NS_KEY_INT, "0", .high = MOST_EXAMPLES},
    {"data.extra_label_examples", NS_KEY_INT, "10", .high = MOST_EXAMPLES},
    {"data.size", NS_KEY_LIST, "[]", .low = 1, .high = LONGEST_SIDE},
    {"data.channels", NS_KEY_INT, "0", .high = 3},
    {"data.cache", NS_KEY_PATH, .fallback = ""},
    {0},
};

/* A key that the mnist format would pass over must not look as if it were obeyed. */
static ns_status check_settings(const ns_config *config, ns_error *err)
{
    int sides = ns_config_table(config, "data.size")->columns;
    int64_t channels = ns_config_int(config, "data.channels");
    if (ns_config_choice(config, "data.format") == MNIST) {
        const char *key = sides > 0 ? "data.size" : channels > 0 ? "data.channels" : NULL;
        for (int id = NS_SPLITS - 1; id >= 0; id--)
            key = *ns_config_text(config, ns_manifest_keys[id]) ? ns_manifest_keys[id] : key;
        return key ? ns_config_fail(config, key, err, "needs data.format = \"manifest\"") : NS_OK;
    }
    if (sides > 2)
        return ns_config_fail(config, "data.size", err, "expected [height, width] or [side]");
    if (channels == 2)
        return ns_config_fail(config, "data.channels", err,
                              "expected 1 for grey, 3 for colour or 0 to decide by the pictures");
    return NS_OK;
}

/* Ranks that went on with different pictures would wait for each other in vain. */
static ns_status check_agreement(const ns_dataset *dataset, const ns_selection *selection,
                                 const ns_knowledge *knowledge, ns_comm *host, ns_error *err)
{
    const ns_interner *cutouts = &selection->catalogue.cutouts;
    uint64_t own = ns_hash(0, cutouts->words, (size_t)cutouts->word_count * sizeof(int64_t));
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        const ns_split *split = &dataset->splits[id];
        size_t each = (size_t)split->examples * sizeof(int32_t);
        size_t pictures = (size_t)selection->counts[id] * sizeof(int32_t);
        own = ns_hash(own, selection->pictures[id], pictures);
        own = ns_hash(own, split->picture_of, each * knowledge->vocabulary.objects);
        own = ns_hash(own, split->labels, each * knowledge->diagram.label_size);
        own = ns_hash(own, split->given,
                      split->given ? pictures * knowledge->vocabulary.concepts : 0);
    }
    uint64_t first = own;
    host->broadcast(host, &first, sizeof first, 0);
    ns_status status = NS_OK;
    if (first != own)
        status = ns_fail(err, NS_BAD_INPUT, "the manifests differ from what rank 0 read");
    return ns_comm_agree(host, status, err);
}

/* No device is open yet, so the ranks of a host divide its cores themselves. */
static int decoding_threads(const ns_config *config, const ns_comm *host)
{
    int64_t wanted = ns_config_has(config, "threads") ? ns_config_int(config, "threads") : 0;
    int64_t share = NS_MAX(1, sysconf(_SC_NPROCESSORS_ONLN) / host->local_size);
    return (int)(wanted > 0 ? wanted : NS_MIN(share, ns_default_threads()));
}

static ns_status load_manifests(ns_dataset *dataset, const ns_config *config,
                                const ns_knowledge *knowledge, ns_comm *host, ns_error *err)
{
    ns_selection selection;
    ns_survey survey = {&selection, config, host, decoding_threads(config, host)};
    ns_status status =
        ns_comm_agree(host, ns_manifest_splits(dataset, &selection, config, knowledge, err), err);
    if (status == NS_OK)
        status = check_agreement(dataset, &selection, knowledge, host, err);
    if (status == NS_OK)
        status = ns_picture_cache_open(dataset, &survey, err);
    ns_selection_free(&selection);
    return status;
}

const ns_generator *ns_data_generator(const ns_config *config)
{
    int format = ns_config_choice(config, "data.format");
    return format == KANDINSKY    ? &ns_kandinsky_generator
           : format == OBJECTMATH ? &ns_objectmath_generator
                                  : NULL;
}

static ns_status load_format(ns_dataset *dataset, const ns_config *config,
                             const ns_knowledge *knowledge, ns_comm *host, ns_error *err)
{
    const ns_generator *generator = ns_data_generator(config);
    if (generator)
        return ns_dataset_generate(dataset, generator, config, knowledge, host,
                                   decoding_threads(config, host), err);
    if (ns_config_choice(config, "data.format") == MNIST)
        return ns_comm_agree(host, ns_dataset_compose(dataset, config, knowledge, err), err);
    return load_manifests(dataset, config, knowledge, host, err);
}

ns_status ns_dataset_load(ns_dataset *dataset, const ns_config *config,
                          const ns_knowledge *knowledge, ns_comm *host, ns_error *err)
{
    *dataset = (ns_dataset){0};
    NS_TRY(ns_comm_agree(host, check_settings(config, err), err));
    NS_TRY(load_format(dataset, config, knowledge, host, err));
    return ns_comm_agree(host, ns_give_per_value(dataset, config, &knowledge->vocabulary, err),
                         err);
}
