#include "grounding/egp/proxy.h"

#include <inttypes.h>

#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/text.h"
#include "data/cache.h"
#include "data/file_digest.h"
#include "io/safetensors.h"

#define STALLED_ERROR_SHARE 0.8
#define MAX_CONVOLUTIONS 16
#define MAX_CONTRASTED 16384 /* the table of all pairs of views then takes 4 GiB */

/* A change to how a proxy is fitted must raise the version, which is a part of each file's name. */
static const ns_file_format cache_format = {"nesy proxy", 2};

ns_proxy_settings ns_proxy_settings_of(const ns_proxy_settings *shared,
                                       const ns_proxy_source *source)
{
    ns_proxy_settings own = *shared;
    own.encoder.job = ns_encoders[source->encoder].job;
    own.encoder.heads = 1 + source->other_heads;
    own.clustering.without_umap = ns_encoders[source->encoder].without_umap;
    if (own.clustering.clusters == 0)
        own.clustering.clusters = source->symbols;
    return own;
}

ns_short_text ns_proxy_name(const ns_proxy_source *source)
{
    ns_short_text name = {"imported"};
    const char *encoder = ns_encoders[source->encoder].name;
    if (source->other_heads > 0)
        snprintf(name.text, sizeof name.text, "%s-%d", encoder, source->head + 1);
    else if (source->imported.count == 0)
        snprintf(name.text, sizeof name.text, "%s", encoder);
    return name;
}

ns_status ns_proxy_check(const ns_proxy_settings *shared, const ns_proxy_source *source,
                         ns_error *err)
{
    const ns_config *config = shared->config;
    const ns_image_set *images = source->images;
    int symbols = source->symbols;
    ns_proxy_settings settings = ns_proxy_settings_of(shared, source);
    int clusters = settings.clustering.clusters;
    if (clusters < 2 || clusters > symbols)
        return ns_config_fail(config, "egp.proxy.clusters", err,
                              "expected 2 to %d, the concept's number of values", symbols);
    if (images->count < clusters)
        return ns_config_fail(config, "data.format", err,
                              "training shows %s, too few for %d clusters",
                              ns_plural(images->count, "picture").text, clusters);
    if (ns_check_neighbours(&settings.clustering, images->count, err) != NS_OK)
        return ns_config_blame(config, "egp.proxy.neighbours", err);
    if (source->imported.count > 0 || !ns_encoders[source->encoder].declare)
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

uint64_t ns_proxy_source_hash(uint64_t key, const ns_proxy_source *source)
{
    const ns_image_set *imported = &source->imported;
    if (source->encoder != NS_ENCODER_N2D) {
        const char *name = ns_encoders[source->encoder].name;
        key = ns_hash(key, (int32_t[]){source->head, source->other_heads}, sizeof(int32_t[2]));
        key = ns_hash(key, name, strlen(name));
    }
    if (imported->count == 0)
        return ns_image_set_hash(key, source->images);
    return ns_hash_pixels(ns_subkey(key, (uint64_t)imported->channels), imported);
}

/* Named after everything that the fit depends on. */
static char *cache_path(const ns_proxy_settings *settings, const ns_proxy_source *source,
                        ns_precision precision)
{
    const ns_image_set *images = source->images;
    const ns_encoder_settings *e = &settings->encoder;
    const ns_cluster_settings *c = &settings->clustering;
    const double facts[] = {cache_format.version, images->height,    images->width,
                            images->channels,     e->dims,           e->lr,
                            e->loop.epochs,       e->loop.batch,     c->clusters,
                            c->restarts,          c->neighbours,     c->umap_dims,
                            c->umap_epochs,       (double)c->sample, (double)e->loop.max_steps};
    uint64_t name = ns_hash(e->key, facts, sizeof facts);
    name = ns_hash(name, e->channels->values, (size_t)e->channels->columns * sizeof(int32_t));
    const double beyond_n2d[] = {
        e->cutout,      e->views.max_turn, e->views.shift, e->views.zoom,       e->views.noise,
        e->temperature, e->loss,           e->recolour,    e->adversary_weight, e->adversary_lr};
    if (source->encoder != NS_ENCODER_N2D)
        name = ns_hash(name, beyond_n2d, sizeof beyond_n2d);
    if (precision != NS_FP32)
        name = ns_subkey(name, precision);
    char *weights = ns_format("%s/model.safetensors", e->weights);
    if (source->encoder == NS_ENCODER_RESNET) {
        uint64_t digest;
        ns_digest_files(&digest, (const char *[]){weights}, 1, NULL, 1);
        name = ns_subkey(name, digest);
    }
    free(weights);
    return ns_format("%s/proxy-%016" PRIx64 ".safetensors", settings->cache,
                     ns_proxy_source_hash(name, source));
}

enum { PROXY_ARRAYS = 3 };

static void list_arrays(const ns_proxy *proxy, ns_array arrays[PROXY_ARRAYS])
{
    arrays[0] = (ns_array){
        "responsibilities", NS_F32, {2, {proxy->images, proxy->clusters}}, proxy->responsibilities};
    arrays[1] = (ns_array){"weights", NS_F32, {1, {proxy->clusters}}, proxy->weights};
    arrays[2] = (ns_array){"sketch", NS_F32, {2, {ns_sketched(proxy->images), 2}}, proxy->sketch};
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
    if (encoding->embeddings.count > 0)
        return NS_OK;
    if (source->encoder != NS_ENCODER_N2D)
        ns_log("proxy: %s the %s", ns_encoders[source->encoder].declare ? "training" : "running",
               settings->job);
    NS_TRY(ns_encoders[source->encoder].run(run, source->images, settings, encoding, err));
    if (encoding->error_share > STALLED_ERROR_SHARE)
        ns_log("warning: the %s's error is %.0f%% of the pixel variance, so its clusters "
               "will be poor; raise egp.proxy.epochs or lower "
               "egp.proxy.batch",
               settings->job, 100 * encoding->error_share);
    return NS_OK;
}

static ns_status fit(ns_proxy *proxy, ns_run *run, const ns_proxy_settings *settings,
                     const ns_proxy_source *source, ns_encoding *encoding, ns_error *err)
{
    ns_embeddings embeddings = ns_all_columns(source->imported);
    if (source->imported.count == 0) {
        NS_TRY(encode(encoding, run, &settings->encoder, source, err));
        int dims = encoding->embeddings.channels / settings->encoder.heads;
        embeddings = (ns_embeddings){encoding->embeddings, source->head * dims, dims};
    }
    ns_find_clusters(run->context, embeddings, &settings->clustering, proxy->responsibilities,
                     proxy->weights, proxy->sketch);
    return NS_OK;
}

/* Only rank 0 touches the cache. */
static ns_status fit_through_cache(ns_proxy *proxy, ns_run *run, const ns_proxy_settings *settings,
                                   const ns_proxy_source *source, ns_encoding *encoding,
                                   ns_error *err)
{
    ns_comm *host = run->context->host;
    NS_TRY(
        ns_comm_agree(host, host->rank == 0 ? ns_make_folder(settings->cache, err) : NS_OK, err));
    ns_array arrays[PROXY_ARRAYS];
    list_arrays(proxy, arrays);
    char *path = cache_path(settings, source, run->context->backend->mode.precision);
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

ns_proxy ns_proxy_new(int clusters, int64_t images, uint64_t origin)
{
    return (ns_proxy){.clusters = clusters,
                      .images = images,
                      .responsibilities = NS_NEW(float, images *clusters),
                      .weights = NS_NEW(float, clusters),
                      .sketch = NS_NEW(float, 2 * ns_sketched(images)),
                      .origin = origin};
}

static ns_proxy blank_proxy(const ns_proxy_settings *shared, const ns_proxy_source *source)
{
    return ns_proxy_new(ns_proxy_settings_of(shared, source).clustering.clusters,
                        source->images->count, ns_proxy_source_hash(0, source));
}

static ns_short_text owner_of(const ns_proxy_source *source)
{
    ns_short_text owner = {"proxy"};
    if (source->number > 0)
        snprintf(owner.text, sizeof owner.text, "proxy%d", source->number);
    return owner;
}

void ns_proxy_track(ns_proxy *proxy, ns_checkpoint *checkpoint, const char *owner)
{
    ns_array arrays[PROXY_ARRAYS];
    list_arrays(proxy, arrays);
    for (int i = 0; i < PROXY_ARRAYS; i++)
        ns_checkpoint_track(checkpoint, owner, arrays[i].name, NS_ON_HOST, NS_F32,
                            ns_shape_count(arrays[i].shape), arrays[i].data);
    ns_checkpoint_track(checkpoint, owner, "origin", NS_ON_HOST, NS_I64, 1, &proxy->origin);
}

void ns_proxy_forget(ns_checkpoint *checkpoint, const ns_proxy_source *source)
{
    ns_checkpoint_forget(checkpoint, owner_of(source).text);
}

static ns_status track(ns_proxy *proxy, ns_checkpoint *checkpoint, const char *owner, ns_error *err)
{
    ns_proxy_track(proxy, checkpoint, owner);
    return ns_checkpoint_check(checkpoint, err);
}

static ns_status obtain(ns_proxy *proxy, ns_run *run, const ns_proxy_settings *shared,
                        const ns_proxy_source *source, ns_encoding *encoding, ns_error *err)
{
    double started = ns_now();
    ns_proxy_settings settings = ns_proxy_settings_of(shared, source);
    *proxy = blank_proxy(shared, source);

    if (!ns_checkpoint_holds(run->checkpoint, owner_of(source).text, "weights"))
        NS_TRY(*settings.cache ? fit_through_cache(proxy, run, &settings, source, encoding, err)
                               : fit(proxy, run, &settings, source, encoding, err));
    proxy->seconds = ns_now() - started;
    return track(proxy, run->checkpoint, owner_of(source).text, err);
}

/* Encoder by encoder, so that the next one's checkpoints hold all that the last one gave. */
ns_status ns_proxies_obtain(ns_proxy *proxies, ns_run *run, const ns_proxy_settings *shared,
                            const ns_proxy_source *sources, int count, ns_error *err)
{
    ns_status status = NS_OK;
    for (ns_encoder_id encoder = 0; encoder < NS_ENCODERS; encoder++) {
        ns_encoding encoding = {0};
        for (int i = 0; i < count && status == NS_OK; i++) {
            if (sources[i].encoder == encoder)
                status = obtain(&proxies[i], run, shared, &sources[i], &encoding, err);
        }
        ns_image_set_free(&encoding.embeddings);
    }
    return status;
}

ns_status ns_proxy_restore(ns_proxy *proxy, ns_checkpoint *checkpoint,
                           const ns_proxy_settings *shared, const ns_proxy_source *source,
                           ns_error *err)
{
    *proxy = blank_proxy(shared, source);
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

int32_t ns_proxy_cluster(const ns_proxy *proxy, int64_t image)
{
    return ns_argmax(proxy->responsibilities + image * proxy->clusters, proxy->clusters);
}
