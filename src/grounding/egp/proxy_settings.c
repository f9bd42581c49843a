#include "core/text.h"
#include "grounding/egp/proxy.h"

#define MAX_CONVOLUTIONS 16
#define MAX_CONTRASTED 16384 /* the table of all pairs of views then takes 4 GiB */

const ns_key ns_proxy_keys[] = {
    {"egp.cache", NS_KEY_PATH, .default_value = ""},
    /* The last choice, number NS_ENCODERS, is EGP*'s pair. */
    {"egp.proxy.encoder", NS_KEY_CHOICE, "n2d", .choices = NS_ENCODER_NAMES ", colour-shape"},
    {"egp.proxy.bind", NS_KEY_NAMED_TEXT, .default_value = "{}"},
    {"egp.proxy.embeddings", NS_KEY_PATH, .default_value = ""},
    {"egp.proxy.weights", NS_KEY_PATH, .default_value = ""},
    {"egp.proxy.channels", NS_KEY_LIST, "[16, 32, 64]", .low = 1, .high = 1024},
    {"egp.proxy.dims", NS_KEY_INT, "16", .low = 2, .high = 4096},
    {"egp.proxy.epochs", NS_KEY_INT, "15", .low = 1, .high = 1e6, .former = "15"},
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
    {"egp.proxy.neighbours", NS_KEY_INT, "30", .low = 2, .high = 256},
    {"egp.proxy.umap_dims", NS_KEY_INT, "5", .low = 1, .high = NS_UMAP_STRIDE},
    {"egp.proxy.umap_epochs", NS_KEY_INT, "200", .low = 1, .high = 1e5, .former = "200"},
    {"egp.proxy.sample", NS_KEY_INT, "20000", .low = 256, .high = 1e7, .former = "20000"},
    {"egp.proxy.clusters", NS_KEY_INT, "0", .high = 256},
    {"egp.proxy.restarts", NS_KEY_INT, "20", .low = 1, .high = 1000, .former = "20"},
    {0},
};

static int proxy_int(const ns_config *config, const char *name)
{
    char key[64];
    snprintf(key, sizeof key, "egp.proxy.%s", name);
    return (int)ns_config_int(config, key);
}

static float proxy_real(const ns_config *config, const char *name)
{
    char key[64];
    snprintf(key, sizeof key, "egp.proxy.%s", name);
    return (float)ns_config_real(config, key);
}

static ns_encoder_settings encoder_settings(const ns_config *config, const ns_proxy_source *source,
                                            uint64_t key)
{
    ns_loop_settings train = ns_loop_settings_from(config);
    return (ns_encoder_settings){.job = ns_encoders[source->encoder].job,
                                 .channels = ns_config_table(config, "egp.proxy.channels"),
                                 .dims = proxy_int(config, "dims"),
                                 .heads = 1 + source->other_heads,
                                 .lr = proxy_real(config, "rate"),
                                 .loop = {.epochs = proxy_int(config, "epochs"),
                                          .batch = proxy_int(config, "batch"),
                                          .micro_batch = train.micro_batch,
                                          .lr_decay = 1,
                                          .checkpoint_steps = train.checkpoint_steps,
                                          .max_seconds = train.max_seconds},
                                 .key = key,
                                 .cutout = proxy_int(config, "cutout"),
                                 .weights = ns_config_text(config, "egp.proxy.weights"),
                                 .views = {.max_turn = proxy_real(config, "turn"),
                                           .shift = proxy_int(config, "shift"),
                                           .zoom = proxy_real(config, "zoom"),
                                           .noise = proxy_real(config, "noise")},
                                 .temperature = proxy_real(config, "temperature"),
                                 .loss = (ns_split_loss)ns_config_choice(config, "egp.proxy.loss"),
                                 .recolour = ns_config_bool(config, "egp.proxy.recolour"),
                                 .adversary_weight = proxy_real(config, "adversary_weight"),
                                 .adversary_lr = proxy_real(config, "adversary_rate")};
}

ns_proxy_settings ns_proxy_settings_of(const ns_config *config, const ns_proxy_source *source)
{
    uint64_t key = ns_subkey((uint64_t)ns_config_int(config, "seed"), NS_FOR_PROXY);
    int clusters = proxy_int(config, "clusters");
    return (ns_proxy_settings){
        .encoder = encoder_settings(config, source, key),
        .clustering = {.clusters = clusters > 0 ? clusters : source->symbols,
                       .restarts = proxy_int(config, "restarts"),
                       .neighbours = proxy_int(config, "neighbours"),
                       .umap_dims = proxy_int(config, "umap_dims"),
                       .umap_epochs = proxy_int(config, "umap_epochs"),
                       .sample = proxy_int(config, "sample"),
                       .key = key,
                       .without_umap = ns_encoders[source->encoder].without_umap}};
}

ns_proxy_settings ns_proxy_settings_from(const ns_config *config, int symbols)
{
    return ns_proxy_settings_of(config, &(ns_proxy_source){.symbols = symbols});
}

ns_short_text ns_proxy_name(const ns_proxy_source *source)
{
    ns_short_text name = {"imported"};
    const char *encoder = ns_encoders[source->encoder].name;
    if (source->other_heads > 0)
        snprintf(name.text, sizeof name.text, "%s-%d", encoder, source->head + 1);
    else if (!source->imported.values)
        snprintf(name.text, sizeof name.text, "%s", encoder);
    return name;
}

ns_status ns_proxy_check(const ns_config *config, const ns_proxy_source *source, ns_error *err)
{
    const ns_image_set *images = source->images;
    int symbols = source->symbols;
    ns_proxy_settings settings = ns_proxy_settings_of(config, source);
    int clusters = settings.clustering.clusters;
    if (clusters < 2 || clusters > symbols)
        return ns_config_fail(config, "egp.proxy.clusters", err,
                              "expected 2 to %d, the concept's number of values", symbols);
    if (images->count < clusters)
        return ns_config_fail(config, "data.format", err,
                              "training shows %s, too few for %d clusters",
                              ns_plural(images->count, "picture").text, clusters);
    if (source->imported.values || !ns_encoders[source->encoder].declare)
        return NS_OK;
    if (settings.encoder.channels->columns > MAX_CONVOLUTIONS)
        return ns_config_fail(config, "egp.proxy.channels", err, "more than %d layers",
                              MAX_CONVOLUTIONS);
    int batch = settings.encoder.loop.batch;
    if (source->encoder == NS_ENCODER_SIMCLR && (batch < 2 || batch > MAX_CONTRASTED))
        return ns_config_fail(config, "egp.proxy.batch", err,
                              "simclr compares the pictures of a batch, and takes 2 to %d",
                              MAX_CONTRASTED);
    ns_net net = ns_encoders[source->encoder].declare(images, &settings.encoder);
    ns_status status = ns_net_check_size(&net, err);
    ns_net_free(&net);
    return status == NS_OK ? NS_OK : ns_config_blame(config, "egp.proxy.channels", err);
}
