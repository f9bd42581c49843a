#include "cli/key_catalog.h"

#include "bench/settings.h"
#include "core/memory.h"
#include "grounding/family.h"
#include "neurorule/family.h"

#define GROUNDING (1u << NS_GROUNDING)
#define NEURORULE (1u << NS_NEURORULE)
#define BOTH (GROUNDING | NEURORULE)
#define BENCH (1u << NS_BENCH_READER)

const char *const ns_key_reader_names[NS_KEY_READERS] = {
    [NS_GROUNDING] = "grounding", [NS_NEURORULE] = "neurorule", [NS_BENCH_READER] = "bench"};

static const ns_key_section sections[] = {
    {"Both families: the run", BOTH, "name family seed defaults", .page = "reference/runs.md"},
    {"Both families: training", BOTH, "train.*", .page = "reference/runs.md",
     .note = "Each family has further keys under `train`, such as `train.epochs`."},
    {"Both families: devices and ranks", BOTH, "device threads gpu.* comm.*",
     .page = "guide/clusters.md", .note = "A rank is one MPI process of data-parallel training."},
    {"Both families: timing", BOTH, "train.untimed_steps train.timed_* train.time_to_accuracy",
     .page = "guide/clusters.md"},

    {"Grounding: data", GROUNDING, "data.*", .page = "guide/grounding-data.md"},
    {"Grounding: composed and generated examples", GROUNDING,
     "data.dir data.balanced data.combinations data.extra_* data.ood1 data.ood2 "
     "data.train_examples data.validation_examples data.test_examples data.random_extra_labels",
     .page = "guide/grounding-data.md",
     .note = "These are for the format `mnist` and for the generated formats."},
    {"Grounding: knowledge", GROUNDING, "knowledge.*", .page = "guide/knowledge.md"},
    {"Grounding: the classifier", GROUNDING, "model.*", .page = "models/egp.md"},
    {"Grounding: pretrained backbones and feature vectors", GROUNDING,
     "model.pretrained* model.resnet* model.weights model.feature_hidden model.standardise",
     .page = "models/vision.md"},
    {"Grounding: training", GROUNDING, "train.*", .page = "models/egp.md"},
    {"Grounding: the EGP term and naming", GROUNDING, "egp.*", .page = "models/egp.md"},
    {"Grounding: the search", GROUNDING, "egp.search search.*", .page = "models/egp.md"},
    {"Grounding: the paper's proxy", GROUNDING, "egp.proxy.* egp.cache", .page = "models/egp.md",
     .note = "A proxy is a clustering of the pictures, fitted without labels. Setting any key "
             "under `egp.proxy` selects it in place of the search, unless `egp.search` is set too. "
             "For the defaults, a binding or your own embeddings count as another encoder."},
    {"Grounding: the method, and SoftenSG", GROUNDING, "method.*", .page = "models/baselines.md",
     .note = "All keys but `method.name` are SoftenSG's."},
    {"Grounding: A2G", GROUNDING, "method.a2g.*", .page = "models/baselines.md"},
    {"Grounding: NeSyDM", GROUNDING, "method.nesydm.*", .page = "models/baselines.md"},
    {"Grounding: VAEL", GROUNDING, "method.vael.*", .page = "models/baselines.md"},
    {"Grounding: GEDI-style", GROUNDING, "method.gedi.*", .page = "models/baselines.md"},
    {"Grounding: the pixel decoder", GROUNDING, "method.decoder.*", .page = "models/baselines.md"},
    {"Grounding: ProtoNeSy", GROUNDING, "method.protonesy.*", .page = "models/baselines.md"},

    {"NeuroRule: the task", NEURORULE, "task", .page = "guide/scene-data.md"},
    {"NeuroRule: data", NEURORULE, "data.*", .page = "guide/scene-data.md"},
    {"NeuroRule: generated scenes", NEURORULE,
     "data.train_scenes data.validation_scenes data.test_scenes data.base_predicates data.density "
     "data.planted_* data.render_*",
     .page = "guide/scene-data.md"},
    {"NeuroRule: perception and rules", NEURORULE, "model.* rules.*",
     .page = "models/neurorule.md"},
    {"NeuroRule: loss and training", NEURORULE, "loss.* phases.* train.*",
     .page = "models/neurorule.md"},
    {"NeuroRule: open vocabulary", NEURORULE, "open.*", .page = "guide/scene-data.md"},
    {"NeuroRule: metrics", NEURORULE, "eval.*", .page = "guide/scene-data.md"},
    {"NeuroRule: Mask2Former", NEURORULE, "vision.*", .page = "models/vision.md"},
    {"NeuroRule: DETR", NEURORULE, "detector.*", .page = "models/vision.md"},

    {"Benchmarks", BENCH, "bench.*", .page = "reference/runs.md",
     .note = "Only `nesy bench` takes these, with `--set`."},
};

static ns_config *default_config(int reader, bool former)
{
    if (reader == NS_BENCH_READER) {
        ns_config *config = ns_config_new();
        ns_config_declare(config, ns_bench_keys);
        return config;
    }
    const ns_family *family = reader == NS_GROUNDING ? &ns_grounding_family : &ns_neurorule_family;
    ns_config *config = family->new_config();
    if (former)
        ns_config_use_former(config);
    if (family->finalize_config)
        family->finalize_config(config);
    return config;
}

/* Families share a key if they share its row, not only its name. */
static unsigned readers_of(const ns_key *key, ns_config *const *configs)
{
    unsigned readers = 0;
    for (int reader = 0; reader < NS_KEY_READERS; reader++) {
        for (int i = 0; ns_config_key(configs[reader], i); i++)
            readers |= (unsigned)(ns_config_key(configs[reader], i) == key) << reader;
    }
    return readers;
}

static const ns_key_section *section_of(const ns_key *key, unsigned readers)
{
    for (int i = NS_COUNT(sections) - 1; i >= 0; i--) {
        if (sections[i].readers == readers && ns_key_matches(key->name, sections[i].patterns))
            return &sections[i];
    }
    ns_fatal("bug: the key %s is in no section of the reference", key->name);
}

static ns_key_entry describe(const ns_key *key, const ns_key_section *section,
                             ns_config *const *now, ns_config *const *former)
{
    if (!key->meaning || !*key->meaning)
        ns_fatal("bug: the key %s has no meaning", key->name);
    ns_key_entry entry = {.key = key, .section = section};
    for (int reader = 0; key->default_value && reader < NS_KEY_READERS; reader++) {
        if (!ns_reads_section(reader, section))
            continue;
        entry.value[reader] = ns_config_value_text(now[reader], key->name);
        if (!ns_config_same(now[reader], former[reader], key->name))
            entry.former[reader] = ns_config_value_text(former[reader], key->name);
    }
    return entry;
}

ns_key_catalog ns_key_catalog_new(void)
{
    ns_config *now[NS_KEY_READERS], *former[NS_KEY_READERS];
    for (int reader = 0; reader < NS_KEY_READERS; reader++) {
        now[reader] = default_config(reader, false);
        former[reader] = default_config(reader, true);
    }
    ns_key_catalog catalog = {0};
    for (const ns_key_section *section = sections; section < sections + NS_COUNT(sections);
         section++) {
        const ns_config *keys = now[__builtin_ctz(section->readers)];
        const ns_key *key;
        for (int i = 0; (key = ns_config_key(keys, i)) != NULL; i++) {
            if (section_of(key, readers_of(key, now)) != section)
                continue;
            NS_GROW(catalog.entries, catalog.count);
            catalog.entries[catalog.count++] = describe(key, section, now, former);
        }
    }
    for (int reader = 0; reader < NS_KEY_READERS; reader++) {
        ns_config_free(now[reader]);
        ns_config_free(former[reader]);
    }
    return catalog;
}

void ns_key_catalog_free(ns_key_catalog *catalog)
{
    for (int i = 0; i < catalog->count; i++) {
        for (int reader = 0; reader < NS_KEY_READERS; reader++) {
            free(catalog->entries[i].value[reader]);
            free(catalog->entries[i].former[reader]);
        }
    }
    free(catalog->entries);
}
