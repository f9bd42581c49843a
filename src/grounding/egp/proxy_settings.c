#include "grounding/egp/proxy_settings.h"

#include "core/memory.h"
#include "kernels/grounding/nearest.h"

const ns_key ns_proxy_keys[] = {
    {"egp.cache", NS_KEY_PATH, .default_value = "",
     .meaning = "A folder of fitted proxies that runs share. It holds no result of the search. "
                "Empty: no cache."},
    {"egp.proxy.encoder", NS_KEY_CHOICE, "n2d", .choices = NS_ENCODER_NAMES,
     .meaning =
         "What embeds the pictures for clustering. `n2d`: an autoencoder and UMAP. `autoencoder`: "
         "the same with PCA. `simclr`: contrastive learning. `colour`, `shape`: an autoencoder of "
         "the object's histogram, or of its silhouette. `resnet`: pretrained features. For several "
         "concepts, `colour-shape` is the paper's two encoders, and `split` has a head for each."},
    {"egp.proxy.bind", NS_KEY_NAMED_TEXT, .default_value = "{}",
     .meaning = "Gives each concept that it names an encoder of its own: `{ form = \"shape\"; "
                "paint = \"colour\"; }`."},
    {"egp.proxy.embeddings", NS_KEY_PATH, .default_value = "",
     .meaning = "Your own embeddings, to cluster in place of an encoder's: a `.npy` file, or a "
                "folder with one for each concept."},
    {"egp.proxy.weights", NS_KEY_PATH, .default_value = "",
     .meaning = "The folder of the pretrained weights for the encoder `resnet`."},
    {"egp.proxy.channels", NS_KEY_LIST, "[16, 32, 64]", .low = 1, .high = 1024,
     .meaning = "The channels of the encoder's 3 × 3 convolutions."},
    {"egp.proxy.dims", NS_KEY_INT, "16", .low = 2, .high = 4096,
     .meaning = "The size of the encoder's embedding, or of each head."},
    {"egp.proxy.epochs", NS_KEY_INT, "15", .low = 1, .high = 1e6, .former = "15",
     .meaning = "The encoder's epochs. The default is for the search's baseline. Without the "
                "search, or with another encoder than `n2d`, it is 15."},
    {"egp.proxy.epoch_size", NS_KEY_INT, "32000", .high = 1e9, .former = "0",
     .meaning = "The encoder takes no more steps than its epochs would on this many pictures, "
                "though it draws from all. 0: no limit."},
    {"egp.proxy.batch", NS_KEY_INT, "64", .low = 1, .high = 1e6,
     .meaning = "The encoder's global batch size."},
    {"egp.proxy.rate", NS_KEY_REAL, "0.004", .high = 1e6,
     .meaning = "The encoder's learning rate, with Adam."},
    {"egp.proxy.cutout", NS_KEY_INT, "24", .high = 1024,
     .meaning = "For `colour`, `shape` and `split`: the side, in pixels, at which the object is "
                "cut out and redrawn. 0: whole pictures."},
    {"egp.proxy.temperature", NS_KEY_REAL, "0.5", .low = 0.03, .high = 100,
     .meaning = "For `simclr`: the temperature τ of the contrastive loss."},
    {"egp.proxy.turn", NS_KEY_REAL, "20", .high = 180,
     .meaning = "For `simclr`: an augmented view turns by up to this many degrees."},
    {"egp.proxy.shift", NS_KEY_INT, "3", .high = 4096,
     .meaning = "For `simclr`: a view moves by up to this many pixels each way."},
    {"egp.proxy.zoom", NS_KEY_REAL, "0.2", .high = 0.9,
     .meaning = "For `simclr`: a view's size changes by up to this share."},
    {"egp.proxy.noise", NS_KEY_REAL, "0.1", .high = 10,
     .meaning = "For `simclr`: the standard deviation of a view's Gaussian noise."},
    {"egp.proxy.loss", NS_KEY_CHOICE, "both", .choices = NS_SPLIT_LOSS_NAMES,
     .meaning = "For `split`: what is reconstructed. `pixels`: the picture, from all heads. "
                "`histogram`: its colours' quantiles, from all heads. `both`: the picture from all "
                "heads, and the quantiles from the first alone."},
    {"egp.proxy.recolour", NS_KEY_BOOL, .default_value = "true",
     .meaning = "For `split`: all heads but the first learn from pictures in random colours."},
    {"egp.proxy.adversary_weight", NS_KEY_REAL, "0.001", .high = 1e6,
     .meaning = "For `split`: λ, the weight of the adversarial loss that keeps the heads apart."},
    {"egp.proxy.adversary_rate", NS_KEY_REAL, "0.004", .high = 1e6,
     .meaning = "For `split`: the adversaries' learning rate, with Adam."},
    {"egp.proxy.neighbours", NS_KEY_INT, "30", .low = 2, .high = NS_MAX_NEIGHBOURS,
     .meaning = "UMAP's number of neighbours, the point itself included."},
    {"egp.proxy.umap_dims", NS_KEY_INT, "5", .low = 1, .high = NS_UMAP_STRIDE,
     .meaning = "The dimensions of UMAP's output."},
    {"egp.proxy.umap_epochs", NS_KEY_INT, "200", .low = 1, .high = 1e5, .former = "200",
     .meaning = "UMAP's epochs. The default is for the search's baseline. Without the search, or "
                "with another encoder than `n2d`, it is 200."},
    {"egp.proxy.sample", NS_KEY_INT, "20000", .low = 256, .high = 1e7, .former = "20000",
     .meaning = "UMAP or PCA, and the Gaussian mixture, are fitted to at most this many pictures; "
                "the rest are placed among them. The default is for the search's baseline. Without "
                "the search, or with another encoder than `n2d`, it is 20,000."},
    {"egp.proxy.clusters", NS_KEY_INT, "0", .high = 256,
     .meaning = "The components of the Gaussian mixture. 0: one for each value of the concept."},
    {"egp.proxy.restarts", NS_KEY_INT, "20", .low = 1, .high = 1000, .former = "20",
     .meaning = "The mixture's k-means++ starts. The default is for the search's baseline. Without "
                "the search, or with another encoder than `n2d`, it is 20."},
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
