#include "grounding/egp/proxy_settings.h"

#include "core/memory.h"
#include "kernels/grounding/nearest.h"

const ns_key ns_proxy_keys[] = {
    {"egp.cache", NS_KEY_PATH, .default_value = ""},
    {"egp.proxy.encoder", NS_KEY_CHOICE, "n2d", .choices = NS_ENCODER_NAMES},
    {"egp.proxy.bind", NS_KEY_NAMED_TEXT, .default_value = "{}"},
    {"egp.proxy.embeddings", NS_KEY_PATH, .default_value = ""},
    {"egp.proxy.weights", NS_KEY_PATH, .default_value = ""},
    {"egp.proxy.channels", NS_KEY_LIST, "[16, 32, 64]", .low = 1, .high = 1024},
    {"egp.proxy.dims", NS_KEY_INT, "16", .low = 2, .high = 4096},
    {"egp.proxy.epochs", NS_KEY_INT, "15", .low = 1, .high = 1e6, .former = "15"},
    {"egp.proxy.epoch_size", NS_KEY_INT, "32000", .high = 1e9, .former = "0"},
    {"egp.proxy.batch", NS_KEY_INT, "64", .low = 1, .high = 1e6},
    {"egp.proxy.rate", NS_KEY_REAL, "0.004", .high = 1e6},
    {"egp.proxy.cutout", NS_KEY_INT, "24", .high = 1024},
    {"egp.proxy.temperature", NS_KEY_REAL, "0.5", .low = 0.03, .high = 100},
    {"egp.proxy.turn", NS_KEY_REAL, "20", .high = 180},
    {"egp.proxy.shift", NS_KEY_INT, "3", .high = 4096},
    {"egp.proxy.zoom", NS_KEY_REAL, "0.2", .high = 0.9},
    {"egp.proxy.noise", NS_KEY_REAL, "0.1", .high = 10},
    {"egp.proxy.loss", NS_KEY_CHOICE, "both", .choices = NS_SPLIT_LOSS_NAMES},
    {"egp.proxy.recolour", NS_KEY_BOOL, .default_value = "true"},
    {"egp.proxy.adversary_weight", NS_KEY_REAL, "0.001", .high = 1e6},
    {"egp.proxy.adversary_rate", NS_KEY_REAL, "0.004", .high = 1e6},
    {"egp.proxy.neighbours", NS_KEY_INT, "30", .low = 2, .high = NS_MAX_NEIGHBOURS},
    {"egp.proxy.umap_dims", NS_KEY_INT, "5", .low = 1, .high = NS_UMAP_STRIDE},
    {"egp.proxy.umap_epochs", NS_KEY_INT, "200", .low = 1, .high = 1e5, .former = "200"},
    {"egp.proxy.sample", NS_KEY_INT, "20000", .low = 256, .high = 1e7, .former = "20000"},
    {"egp.proxy.clusters", NS_KEY_INT, "0", .high = 256},
    {"egp.proxy.restarts", NS_KEY_INT, "20", .low = 1, .high = 1000, .former = "20"},
    {0},
};

static ns_encoder_settings encoder_settings(const ns_config *config, uint64_t key,
                                            const ns_loop_settings *classifier_loop)
{
    int epochs = (int)ns_config_int(config, "egp.proxy.epochs");
    int batch = (int)ns_config_int(config, "egp.proxy.batch");
    return (ns_encoder_settings){
        .channels = ns_config_table(config, "egp.proxy.channels"),
        .dims = (int)ns_config_int(config, "egp.proxy.dims"),
        .lr = (float)ns_config_real(config, "egp.proxy.rate"),
        .loop = {.epochs = epochs,
                 .batch = batch,
                 .micro_batch = classifier_loop->micro_batch,
                 .lr_decay = 1,
                 .max_steps =
                     epochs * ns_ceil_div(ns_config_int(config, "egp.proxy.epoch_size"), batch),
                 .checkpoint_steps = classifier_loop->checkpoint_steps,
                 .max_seconds = classifier_loop->max_seconds},
        .key = key,
        .cutout = (int)ns_config_int(config, "egp.proxy.cutout"),
        .weights = ns_config_text(config, "egp.proxy.weights"),
        .views = {.max_turn = (float)ns_config_real(config, "egp.proxy.turn"),
                  .shift = (int)ns_config_int(config, "egp.proxy.shift"),
                  .zoom = (float)ns_config_real(config, "egp.proxy.zoom"),
                  .noise = (float)ns_config_real(config, "egp.proxy.noise")},
        .temperature = (float)ns_config_real(config, "egp.proxy.temperature"),
        .loss = (ns_split_loss)ns_config_choice(config, "egp.proxy.loss"),
        .recolour = ns_config_bool(config, "egp.proxy.recolour"),
        .adversary_weight = (float)ns_config_real(config, "egp.proxy.adversary_weight"),
        .adversary_lr = (float)ns_config_real(config, "egp.proxy.adversary_rate")};
}

ns_proxy_settings ns_proxy_settings_from(const ns_config *config, uint64_t seed,
                                         const ns_loop_settings *classifier_loop)
{
    uint64_t key = ns_subkey(seed, NS_FOR_PROXY);
    return (ns_proxy_settings){
        .config = config,
        .cache = ns_config_text(config, "egp.cache"),
        .embeddings = ns_config_text(config, "egp.proxy.embeddings"),
        .choice = (ns_encoder_id)ns_config_choice(config, "egp.proxy.encoder"),
        .bind = ns_config_table(config, "egp.proxy.bind"),
        .encoder = encoder_settings(config, key, classifier_loop),
        .clustering = {.clusters = (int)ns_config_int(config, "egp.proxy.clusters"),
                       .restarts = (int)ns_config_int(config, "egp.proxy.restarts"),
                       .neighbours = (int)ns_config_int(config, "egp.proxy.neighbours"),
                       .umap_dims = (int)ns_config_int(config, "egp.proxy.umap_dims"),
                       .umap_epochs = (int)ns_config_int(config, "egp.proxy.umap_epochs"),
                       .sample = ns_config_int(config, "egp.proxy.sample"),
                       .key = key}};
}
