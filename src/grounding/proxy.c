#include "grounding/proxy.h"

#include <inttypes.h>

#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/text.h"
#include "data/cache_folder.h"
#include "io/safetensors.h"

#define STALLED_ERROR_SHARE 0.8
#define MOST_CONVOLUTIONS 16
#define MOST_CONTRASTED 16384 /* the table of all pairs of views then takes 4 GiB */

/* A change to how a proxy is fitted must raise the version, which is a part of each file's name. */
static const ns_file_format cache_format = {"nesy proxy", 1};

const ns_key ns_proxy_keys[] = {
    {"egp.cache", NS_KEY_PATH, .fallback = ""},
    /* The last choice, number NS_ENCODERS, is EGP*'s pair. */
    {"egp.proxy.encoder", NS_KEY_CHOICE, "n2d", .choices = NS_ENCODER_NAMES ", colour-shape"},
    {"egp.proxy.bind", NS_KEY_NAMED_TEXT, .fallback = "{}"},
    {"egp.proxy.embeddings", NS_KEY_PATH, .fallback = ""},
    {"egp.proxy.weights", NS_KEY_PATH, .fallback = ""},
    {"egp.proxy.channels", NS_KEY_LIST, "[16, 32, 64]", .low = 1, .high = 1024},
    {"egp.proxy.dims", NS_KEY_INT, "16", .low = 2, .high = 4096},
    {"egp.proxy.epochs", NS_KEY_INT, "15", .low = 1, .high = 1e6},
    {"egp.proxy.batch", NS_KEY_INT, "64", .low = 1, .high = 1e6},
    {"egp.proxy.rate", NS_KEY_REAL, "0.004", .high = 1e6},
    {"egp.proxy.cutout", NS_KEY_INT, "24", .high = 1024},
    {"egp.proxy.temperature", NS_KEY_REAL, "0.5", .low = 0.03, .high = 100},
    {"egp.proxy.turn", NS_KEY_REAL, "20", .high = 180},
    {"egp.proxy.shift", NS_KEY_INT, "3", .high = 4096},
    {"egp.proxy.zoom", NS_KEY_REAL, "0.2", .high = 0.9},
    {"egp.proxy.noise", NS_KEY_REAL, "0.1", .high = 10},
    {"egp.proxy.loss", NS_KEY_CHOICE, "both", .choices = NS_SPLIT_LOSS_NAMES},
    {"egp.proxy.recolour", NS_KEY_BOOL, .fallback = "true"},
    {"egp.proxy.adversary_weight", NS_KEY_REAL, "0.001", .high = 1e6},
    {"egp.proxy.adversary_rate", NS_KEY_REAL, "0.004", .high = 1e6},
    {"egp.proxy.neighbours", NS_KEY_INT, "30", .low = 2, .high = 256},
    {"egp.proxy.umap_dims", NS_KEY_INT, "5", .low = 1, .high = NS_LAYOUT_STRIDE},
    {"egp.proxy.umap_epochs", NS_KEY_INT, "200", .low = 1, .high = 1e5},
    {"egp.proxy.sample", NS_KEY_INT, "20000", .low = 256, .high = 1e7},
    {"egp.proxy.clusters", NS_KEY_INT, "0", .high = 256},
    {"egp.proxy.restarts", NS_KEY_INT, "20", .low = 1, .high = 1000},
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
                                 .rate = proxy_real(config, "rate"),
                                 .loop = {.epochs = proxy_int(config, "epochs"),
                                          .batch = proxy_int(config, "batch"),
                                          .micro_batch = train.micro_batch,
                                          .rate_decay = 1,
                                          .checkpoint_steps = train.checkpoint_steps,
                                          .max_seconds = train.max_seconds},
                                 .key = key,
                                 .cutout = proxy_int(config, "cutout"),
                                 .weights = ns_config_text(config, "egp.proxy.weights"),
                                 .views = {.most_turn = proxy_real(config, "turn"),
                                           .shift = proxy_int(config, "shift"),
                                           .zoom = proxy_real(config, "zoom"),
                                           .noise = proxy_real(config, "noise")},
                                 .temperature = proxy_real(config, "temperature"),
                                 .loss = (ns_split_loss)ns_config_choice(config, "egp.proxy.loss"),
                                 .recolour = ns_config_bool(config, "egp.proxy.recolour"),
                                 .adversary_weight = proxy_real(config, "adversary_weight"),
                                 .adversary_rate = proxy_real(config, "adversary_rate")};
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
    const ns_pictures *pictures = source->pictures;
    int symbols = source->symbols;
    ns_proxy_settings settings = ns_proxy_settings_of(config, source);
    int clusters = settings.clustering.clusters;
    if (clusters < 2 || clusters > symbols)
        return ns_config_fail(config, "egp.proxy.clusters", err,
                              "expected 2 to %d, the concept's number of values", symbols);
    if (pictures->count < clusters)
        return ns_config_fail(config, "data.format", err,
                              "training shows %s, too few for %d clusters",
                              ns_plural(pictures->count, "picture").text, clusters);
    if (source->imported.values || !ns_encoders[source->encoder].declare)
        return NS_OK;
    if (settings.encoder.channels->columns > MOST_CONVOLUTIONS)
        return ns_config_fail(config, "egp.proxy.channels", err, "more than %d layers",
                              MOST_CONVOLUTIONS);
    int batch = settings.encoder.loop.batch;
    if (source->encoder == NS_ENCODER_SIMCLR && (batch < 2 || batch > MOST_CONTRASTED))
        return ns_config_fail(config, "egp.proxy.batch", err,
                              "simclr compares the pictures of a batch, and takes 2 to %d",
                              MOST_CONTRASTED);
    ns_net net = ns_encoders[source->encoder].declare(pictures, &settings.encoder);
    ns_status status = ns_net_check_size(&net, err);
    ns_net_free(&net);
    return status == NS_OK ? NS_OK : ns_config_blame(config, "egp.proxy.channels", err);
}

uint64_t ns_proxy_source_hash(uint64_t key, const ns_proxy_source *source)
{
    const ns_embeddings *imported = &source->imported;
    if (source->encoder != NS_ENCODER_N2D) {
        const char *name = ns_encoders[source->encoder].name;
        key = ns_hash(key, (int32_t[]){source->head, source->other_heads}, sizeof(int32_t[2]));
        key = ns_hash(key, name, strlen(name));
    }
    if (!imported->values)
        return ns_pictures_hash(key, source->pictures);
    return ns_hash(ns_subkey(key, (uint64_t)imported->dims), imported->values,
                   (size_t)source->pictures->count * imported->dims * sizeof(float));
}

/* Named after everything that the fit depends on. */
static char *cache_path(const char *folder, const ns_proxy_settings *settings,
                        const ns_proxy_source *source, ns_precision precision)
{
    const ns_pictures *pictures = source->pictures;
    const ns_encoder_settings *e = &settings->encoder;
    const ns_cluster_settings *c = &settings->clustering;
    const double facts[] = {cache_format.version, pictures->height, pictures->width,
                            pictures->channels,   e->dims,          e->rate,
                            e->loop.epochs,       e->loop.batch,    c->clusters,
                            c->restarts,          c->neighbours,    c->umap_dims,
                            c->umap_epochs,       (double)c->sample};
    uint64_t name = ns_hash(e->key, facts, sizeof facts);
    name = ns_hash(name, e->channels->values, (size_t)e->channels->columns * sizeof(int32_t));
    const double beyond_n2d[] = {e->cutout,        e->views.most_turn, e->views.shift,
                                 e->views.zoom,    e->views.noise,     e->temperature,
                                 e->loss,          e->recolour,        e->adversary_weight,
                                 e->adversary_rate};
    if (source->encoder != NS_ENCODER_N2D)
        name = ns_hash(name, beyond_n2d, sizeof beyond_n2d);
    if (precision != NS_FP32)
        name = ns_subkey(name, precision);
    char *weights = ns_format("%s/model.safetensors", e->weights);
    struct stat info;
    if (source->encoder == NS_ENCODER_RESNET && stat(weights, &info) == 0)
        name = ns_file_identity(name, weights, &info);
    free(weights);
    return ns_format("%s/proxy-%016" PRIx64 ".safetensors", folder,
                     ns_proxy_source_hash(name, source));
}

enum { PROXY_ARRAYS = 3 };

static void list_arrays(const ns_proxy *proxy, ns_array arrays[PROXY_ARRAYS])
{
    arrays[0] = (ns_array){"responsibilities",
                           NS_F32,
                           {2, {proxy->pictures, proxy->clusters}},
                           proxy->responsibilities};
    arrays[1] = (ns_array){"weights", NS_F32, {1, {proxy->clusters}}, proxy->weights};
    arrays[2] = (ns_array){"sketch", NS_F32, {2, {ns_sketched(proxy->pictures), 2}}, proxy->sketch};
}

static bool read_cache(const ns_array *arrays, const char *path)
{
    if (!ns_exists(path))
        return false;
    ns_error err;
    ns_safetensors *file;
    ns_status status = ns_safetensors_open(&file, path, cache_format, &err);
    for (int i = 0; status == NS_OK && i < PROXY_ARRAYS; i++)
        status = ns_safetensors_get(file, &arrays[i], &err);
    ns_safetensors_close(file);
    if (status != NS_OK)
        ns_log("warning: %s; fitting the proxy again", err.message);
    return status == NS_OK;
}

/* An encoder trains when the first of its proxies is neither in the checkpoint nor in the cache. */
static ns_status encode(ns_encoding *encoding, ns_run *run, const ns_encoder_settings *settings,
                        const ns_proxy_source *source, ns_error *err)
{
    if (encoding->embeddings)
        return NS_OK;
    if (source->encoder != NS_ENCODER_N2D)
        ns_log("proxy: %s the %s", ns_encoders[source->encoder].declare ? "training" : "running",
               settings->job);
    NS_TRY(ns_encoders[source->encoder].run(run, source->pictures, settings, encoding, err));
    if (encoding->error_share > STALLED_ERROR_SHARE)
        ns_log("warning: the %s's error is %.0f%% of the pixel variance, so its clusters "
               "will be poor; raise egp.proxy.epochs or lower egp.proxy.batch",
               settings->job, 100 * encoding->error_share);
    return NS_OK;
}

static float *take_head(const float *embeddings, int64_t pictures, const ns_encoder_settings *e,
                        int head)
{
    float *own = NS_NEW(float, pictures * e->dims);
    for (int64_t picture = 0; picture < pictures; picture++)
        memcpy(own + picture * e->dims, embeddings + (picture * e->heads + head) * e->dims,
               (size_t)e->dims * sizeof *own);
    return own;
}

static ns_status fit(ns_proxy *proxy, ns_run *run, const ns_proxy_settings *settings,
                     const ns_proxy_source *source, ns_encoding *encoding, ns_error *err)
{
    ns_embeddings embeddings = source->imported;
    float *own = NULL;
    if (!embeddings.values) {
        NS_TRY(encode(encoding, run, &settings->encoder, source, err));
        ns_encoder_settings sizes = settings->encoder;
        sizes.dims = encoding->dims > 0 ? encoding->dims : sizes.dims;
        own = take_head(encoding->embeddings, proxy->pictures, &sizes, source->head);
        embeddings = (ns_embeddings){sizes.dims, own};
    }
    ns_find_clusters(run->context, embeddings.values, proxy->pictures, embeddings.dims,
                     &settings->clustering, proxy->responsibilities, proxy->weights, proxy->sketch);
    free(own);
    return NS_OK;
}

/* Only rank 0 touches the cache. */
static ns_status fit_through_cache(ns_proxy *proxy, ns_run *run, const char *folder,
                                   const ns_proxy_settings *settings, const ns_proxy_source *source,
                                   ns_encoding *encoding, ns_error *err)
{
    ns_comm *host = run->context->host;
    NS_TRY(ns_comm_agree(host, host->rank == 0 ? ns_make_folder(folder, err) : NS_OK, err));
    ns_array arrays[PROXY_ARRAYS];
    list_arrays(proxy, arrays);
    char *path = cache_path(folder, settings, source, run->context->backend->mode.precision);
    proxy->cached = host->rank == 0 && read_cache(arrays, path);
    host->broadcast(host, &proxy->cached, sizeof proxy->cached, 0);
    ns_status status = NS_OK;
    if (proxy->cached) {
        ns_log("proxy: read from %s", path);
        for (int i = 0; i < PROXY_ARRAYS; i++)
            host->broadcast(host, arrays[i].data,
                            (size_t)ns_shape_count(arrays[i].shape) * sizeof(float), 0);
    } else {
        status = fit(proxy, run, settings, source, encoding, err);
        ns_error unsaved;
        if (status == NS_OK && host->rank == 0 &&
            ns_safetensors_write(path, cache_format, arrays, PROXY_ARRAYS, &unsaved) != NS_OK)
            ns_log("warning: %s; the proxy is not cached", unsaved.message);
    }
    free(path);
    return status;
}

static ns_proxy blank_proxy(const ns_config *config, const ns_proxy_source *source)
{
    int clusters = ns_proxy_settings_of(config, source).clustering.clusters;
    int64_t pictures = source->pictures->count;
    return (ns_proxy){.clusters = clusters,
                      .pictures = pictures,
                      .responsibilities = NS_NEW(float, pictures *clusters),
                      .weights = NS_NEW(float, clusters),
                      .sketch = NS_NEW(float, 2 * ns_sketched(pictures)),
                      .origin = ns_proxy_source_hash(0, source)};
}

static ns_short_text owner_of(const ns_proxy_source *source)
{
    ns_short_text owner = {"proxy"};
    if (source->number > 0)
        snprintf(owner.text, sizeof owner.text, "proxy%d", source->number);
    return owner;
}

static ns_status track(ns_proxy *proxy, ns_checkpoint *checkpoint, const char *owner, ns_error *err)
{
    ns_array arrays[PROXY_ARRAYS];
    list_arrays(proxy, arrays);
    for (int i = 0; i < PROXY_ARRAYS; i++)
        ns_checkpoint_track(checkpoint, owner, arrays[i].name, NS_ON_HOST, NS_F32,
                            ns_shape_count(arrays[i].shape), arrays[i].data);
    ns_checkpoint_track(checkpoint, owner, "origin", NS_ON_HOST, NS_I64, 1, &proxy->origin);
    return ns_checkpoint_check(checkpoint, err);
}

static ns_status obtain(ns_proxy *proxy, ns_run *run, const ns_config *config,
                        const ns_proxy_source *source, ns_encoding *encoding, ns_error *err)
{
    double started = ns_now();
    ns_proxy_settings settings = ns_proxy_settings_of(config, source);
    *proxy = blank_proxy(config, source);
    const char *folder = ns_config_text(config, "egp.cache");
    if (!ns_checkpoint_holds(run->checkpoint, owner_of(source).text, "weights"))
        NS_TRY(*folder ? fit_through_cache(proxy, run, folder, &settings, source, encoding, err)
                       : fit(proxy, run, &settings, source, encoding, err));
    proxy->seconds = ns_now() - started;
    return track(proxy, run->checkpoint, owner_of(source).text, err);
}

/* Encoder by encoder, so that the next one's checkpoints hold all that the last one gave. */
ns_status ns_proxies_obtain(ns_proxy *proxies, ns_run *run, const ns_config *config,
                            const ns_proxy_source *sources, int count, ns_error *err)
{
    ns_status status = NS_OK;
    for (ns_encoder_id encoder = 0; encoder < NS_ENCODERS; encoder++) {
        ns_encoding encoding = {0};
        for (int i = 0; i < count && status == NS_OK; i++) {
            if (sources[i].encoder == encoder)
                status = obtain(&proxies[i], run, config, &sources[i], &encoding, err);
        }
        free(encoding.embeddings);
    }
    return status;
}

ns_status ns_proxy_recall(ns_proxy *proxy, ns_checkpoint *checkpoint, const ns_config *config,
                          const ns_proxy_source *source, ns_error *err)
{
    *proxy = blank_proxy(config, source);
    uint64_t origin = proxy->origin;
    if (!ns_checkpoint_holds(checkpoint, owner_of(source).text, "weights"))
        return ns_fail(err, NS_BAD_INPUT, "its checkpoint has no clusters");
    if (track(proxy, checkpoint, owner_of(source).text, err) != NS_OK || proxy->origin != origin)
        return ns_fail(err, NS_BAD_INPUT,
                       "its clusters were fitted to other pictures, embeddings or settings");
    return NS_OK;
}

void ns_proxy_free(ns_proxy *proxy)
{
    free(proxy->responsibilities);
    free(proxy->weights);
    free(proxy->sketch);
    *proxy = (ns_proxy){0};
}

int32_t ns_proxy_cluster(const ns_proxy *proxy, int64_t picture)
{
    return ns_argmax(proxy->responsibilities + picture * proxy->clusters, proxy->clusters);
}
