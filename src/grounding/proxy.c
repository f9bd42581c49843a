#include "grounding/proxy.h"

#include <inttypes.h>

#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/text.h"
#include "io/safetensors.h"

#define STALLED_ERROR_SHARE 0.8
#define MOST_CONVOLUTIONS 16

/* A change to how a proxy is fitted must raise the version, which is a part of each file's name. */
static const ns_file_format cache_format = {"nesy proxy", 1};

const ns_key ns_proxy_keys[] = {
    {"egp.cache", NS_KEY_PATH, .fallback = ""},
    {"egp.proxy.embeddings", NS_KEY_PATH, .fallback = ""},
    {"egp.proxy.channels", NS_KEY_LIST, "[16, 32, 64]", .low = 1, .high = 1024},
    {"egp.proxy.dims", NS_KEY_INT, "16", .low = 2, .high = 4096},
    {"egp.proxy.epochs", NS_KEY_INT, "15", .low = 1, .high = 1e6},
    {"egp.proxy.batch", NS_KEY_INT, "64", .low = 1, .high = 1e6},
    {"egp.proxy.rate", NS_KEY_REAL, "0.004", .high = 1e6},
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

ns_proxy_settings ns_proxy_settings_from(const ns_config *config, int symbols)
{
    uint64_t key = ns_subkey((uint64_t)ns_config_int(config, "seed"), NS_FOR_PROXY);
    ns_loop_settings train = ns_loop_settings_from(config);
    int clusters = proxy_int(config, "clusters");
    return (ns_proxy_settings){
        .encoder = {.channels = ns_config_table(config, "egp.proxy.channels"),
                    .dims = proxy_int(config, "dims"),
                    .rate = (float)ns_config_real(config, "egp.proxy.rate"),
                    .loop = {.epochs = proxy_int(config, "epochs"),
                             .batch = proxy_int(config, "batch"),
                             .micro_batch = train.micro_batch,
                             .rate_decay = 1,
                             .checkpoint_steps = train.checkpoint_steps,
                             .max_seconds = train.max_seconds},
                    .key = key},
        .clustering = {.clusters = clusters > 0 ? clusters : symbols,
                       .restarts = proxy_int(config, "restarts"),
                       .neighbours = proxy_int(config, "neighbours"),
                       .umap_dims = proxy_int(config, "umap_dims"),
                       .umap_epochs = proxy_int(config, "umap_epochs"),
                       .sample = proxy_int(config, "sample"),
                       .key = key}};
}

ns_status ns_proxy_check(const ns_config *config, const ns_proxy_source *source, ns_error *err)
{
    const ns_pictures *pictures = source->pictures;
    int symbols = source->symbols;
    ns_proxy_settings settings = ns_proxy_settings_from(config, symbols);
    int clusters = settings.clustering.clusters;
    if (clusters < 2 || clusters > symbols)
        return ns_config_fail(config, "egp.proxy.clusters", err,
                              "expected 2 to %d, the concept's number of values", symbols);
    if (pictures->count < clusters)
        return ns_config_fail(config, "data.format", err,
                              "training shows %s, too few for %d clusters",
                              ns_plural(pictures->count, "picture").text, clusters);
    if (source->imported.values)
        return NS_OK;
    if (settings.encoder.channels->columns > MOST_CONVOLUTIONS)
        return ns_config_fail(config, "egp.proxy.channels", err, "more than %d layers",
                              MOST_CONVOLUTIONS);
    ns_net net = ns_autoencoder_declare(pictures, &settings.encoder);
    ns_status status = ns_net_check_size(&net, err);
    ns_net_free(&net);
    return status == NS_OK ? NS_OK : ns_config_blame(config, "egp.proxy.channels", err);
}

uint64_t ns_proxy_source_hash(uint64_t key, const ns_proxy_source *source)
{
    const ns_embeddings *imported = &source->imported;
    if (!imported->values)
        return ns_pictures_hash(key, source->pictures);
    return ns_hash(ns_subkey(key, (uint64_t)imported->dims), imported->values,
                   (size_t)source->pictures->count * imported->dims * sizeof(float));
}

/* Named after everything that the fit depends on. */
static char *cache_path(const char *folder, const ns_proxy_settings *settings,
                        const ns_proxy_source *source)
{
    const ns_pictures *pictures = source->pictures;
    const ns_autoencoder_settings *e = &settings->encoder;
    const ns_cluster_settings *c = &settings->clustering;
    const double facts[] = {cache_format.version, pictures->height, pictures->width,
                            pictures->channels,   e->dims,          e->rate,
                            e->loop.epochs,       e->loop.batch,    c->clusters,
                            c->restarts,          c->neighbours,    c->umap_dims,
                            c->umap_epochs,       (double)c->sample};
    uint64_t name = ns_hash(e->key, facts, sizeof facts);
    name = ns_hash(name, e->channels->values, (size_t)e->channels->columns * sizeof(int32_t));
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

static ns_status fit(ns_proxy *proxy, ns_run *run, const ns_proxy_settings *settings,
                     const ns_proxy_source *source, ns_error *err)
{
    ns_embeddings embeddings = source->imported;
    ns_encoding encoding = {0};
    if (!embeddings.values) {
        NS_TRY(ns_autoencode(run, source->pictures, &settings->encoder, &encoding, err));
        embeddings = (ns_embeddings){settings->encoder.dims, encoding.embeddings};
    }
    if (encoding.error_share > STALLED_ERROR_SHARE)
        ns_log("warning: the autoencoder's error is %.0f%% of the pixel variance, so its clusters "
               "will be poor; raise egp.proxy.epochs or lower egp.proxy.batch",
               100 * encoding.error_share);
    ns_find_clusters(run->context, embeddings.values, proxy->pictures, embeddings.dims,
                     &settings->clustering, proxy->responsibilities, proxy->weights, proxy->sketch);
    free(encoding.embeddings);
    return NS_OK;
}

/* Only rank 0 touches the cache. */
static ns_status fit_through_cache(ns_proxy *proxy, ns_run *run, const char *folder,
                                   const ns_proxy_settings *settings, const ns_proxy_source *source,
                                   ns_error *err)
{
    ns_comm *host = run->context->host;
    NS_TRY(ns_comm_agree(host, host->rank == 0 ? ns_make_folder(folder, err) : NS_OK, err));
    ns_array arrays[PROXY_ARRAYS];
    list_arrays(proxy, arrays);
    char *path = cache_path(folder, settings, source);
    proxy->cached = host->rank == 0 && read_cache(arrays, path);
    host->broadcast(host, &proxy->cached, sizeof proxy->cached, 0);
    ns_status status = NS_OK;
    if (proxy->cached) {
        ns_log("proxy: read from %s", path);
        for (int i = 0; i < PROXY_ARRAYS; i++)
            host->broadcast(host, arrays[i].data,
                            (size_t)ns_shape_count(arrays[i].shape) * sizeof(float), 0);
    } else {
        status = fit(proxy, run, settings, source, err);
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
    int clusters = ns_proxy_settings_from(config, source->symbols).clustering.clusters;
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
    if (source->concept > 0)
        snprintf(owner.text, sizeof owner.text, "proxy%d", source->concept);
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

ns_status ns_proxy_obtain(ns_proxy *proxy, ns_run *run, const ns_config *config,
                          const ns_proxy_source *source, ns_error *err)
{
    double started = ns_now();
    ns_proxy_settings settings = ns_proxy_settings_from(config, source->symbols);
    *proxy = blank_proxy(config, source);
    const char *folder = ns_config_text(config, "egp.cache");
    if (!ns_checkpoint_holds(run->checkpoint, owner_of(source).text, "weights"))
        NS_TRY(*folder ? fit_through_cache(proxy, run, folder, &settings, source, err)
                       : fit(proxy, run, &settings, source, err));
    proxy->seconds = ns_now() - started;
    return track(proxy, run->checkpoint, owner_of(source).text, err);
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
