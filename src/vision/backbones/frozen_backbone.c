#include "vision/backbones/frozen_backbone.h"

#include <inttypes.h>

#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "data/cache.h"
#include "data/images/feature_cache.h"
#include "nn/net.h"
#include "tensor/feed.h"
#include "vision/backbones/backbone_files.h"

#define FEATURES_VERSION 1 /* raise it when the same weights would give other features */
#define SAVE_SECONDS 30    /* the most work that a killed job loses */
#define HASH_FLOATS (1 << 18)

void ns_frozen_backbone_open(ns_frozen_backbone *frozen_backbone, const ns_backbone_spec *spec,
                             ns_extent size, ns_backend *backend)
{
    ns_frozen_backbone_close(frozen_backbone);
    ns_backbone_declare_with_spec(&frozen_backbone->backbone, &frozen_backbone->params, spec, size);
    ns_params_build_frozen(&frozen_backbone->params, backend);
}

void ns_frozen_backbone_close(ns_frozen_backbone *frozen_backbone)
{
    ns_params_free(&frozen_backbone->params);
}

static ns_image_set as_vectors(int64_t count, int columns, float *values)
{
    return (ns_image_set){count, 1, 1, columns, (uint8_t *)values, .features = true};
}

static ns_tensor *run_backbone(ns_tape *tape, ns_tensor *images, const void *backbone)
{
    return ns_backbone_features(backbone, tape, images);
}

ns_image_set ns_extract_features(const ns_frozen_backbone *frozen_backbone,
                                 const ns_context *context, const ns_image_set *images)
{
    const ns_backbone *backbone = &frozen_backbone->backbone;
    return as_vectors(images->count, backbone->features,
                      ns_infer_in_batches((ns_net_head){run_backbone, backbone}, backbone->features,
                                          ns_backbone_batch(backbone, context->backend), context,
                                          images));
}

typedef struct {
    const ns_frozen_backbone *frozen_backbone;
    ns_comm *host;
    double budget_seconds;
    ns_image_set like;
    uint64_t *hashes; /* of the splits' images, in their order */
    ns_feature_table table;
    const uint8_t **pixels; /* for each row of the table */
    uint64_t key;
    char *folder;                           /* rank 0's; NULL without a cache */
    int64_t *lacking, lacking_count, saved; /* rows to compute, and how many of them are on disk */
} job;

/* Of all that decides an image's features, but for its pixels. The spec is among the weights. */
static uint64_t extractor_key(const job *j)
{
    const ns_params *params = &j->frozen_backbone->params;
    ns_backend *backend = params->backend;
    ns_extent size = j->frozen_backbone->backbone.size;
    const int32_t facts[] = {size.height,   size.width,       j->like.height,
                             j->like.width, j->like.channels, (int32_t)backend->mode.precision};
    uint64_t key = ns_hash(FEATURES_VERSION, facts, sizeof facts);
    float *block = NS_NEW(float, HASH_FLOATS);
    for (int64_t done = 0; done < params->size; done += HASH_FLOATS) {
        size_t bytes = (size_t)NS_MIN(HASH_FLOATS, params->size - done) * sizeof *block;
        backend->download(backend, block, params->values + done, bytes);
        key = ns_hash(key, block, bytes);
    }
    free(block);
    return key;
}

static void list_images(job *j, const ns_split *splits, int count)
{
    int64_t total = 0;
    for (int s = 0; s < count; s++) {
        total += splits[s].images.count;
        j->like = splits[s].images.count > 0 ? splits[s].images : j->like;
    }
    size_t bytes = ns_bytes_per_image(&j->like);
    const uint8_t **pixels = NS_NEW(const uint8_t *, total);
    for (int64_t s = 0, at = 0; s < count; s++) {
        for (int64_t image = 0; image < splits[s].images.count; image++)
            pixels[at++] = splits[s].images.pixels + image * bytes;
    }
    j->hashes = NS_NEW(uint64_t, total);
    ns_share share = ns_comm_share(j->host, total);
    for (int64_t at = share.begin; at < share.begin + share.count; at++)
        j->hashes[at] = ns_hash(0, pixels[at], bytes);
    ns_comm_gather_shares(j->host, j->hashes, total, sizeof *j->hashes);
    j->table = ns_feature_table_new(ns_duplicate(j->hashes, total, sizeof *j->hashes), total,
                                    j->frozen_backbone->backbone.features);
    j->pixels = NS_NEW(const uint8_t *, j->table.count);
    for (int64_t at = 0; at < total; at++)
        j->pixels[ns_feature_row(&j->table, j->hashes[at])] = pixels[at];
    free((void *)pixels);
}

/* The features are in memory, so the run can go on. */
static void give_up_cache(job *j, const ns_error *why)
{
    ns_log("warning: features will not be kept for other runs: %s", why->message);
    free(j->folder);
    j->folder = NULL;
}

static void find_folder(job *j, const ns_config *config)
{
    char *root;
    ns_error why;
    if (ns_cache_folder(&root, config, &why) != NS_OK) {
        give_up_cache(j, &why);
        return;
    }
    j->key = extractor_key(j);
    j->folder = ns_format("%s/features-%016" PRIx64, root, j->key);
    free(root);
}

/* Collective. Rank 0 reads, and all learn which rows are lacking. */
static void read_cache(job *j)
{
    ns_feature_table *table = &j->table;
    if (j->folder)
        ns_feature_cache_read(j->folder, j->key, table);
    j->host->broadcast(j->host, table->known, (size_t)table->count * sizeof *table->known, 0);
    j->lacking_count = 0;
    for (int64_t row = 0; row < table->count; row++) {
        if (!table->known[row])
            j->lacking[j->lacking_count++] = row;
    }
}

/* Collective. Of the jobs that want the same images, one computes them at a time. */
static ns_status take_turn(job *j, ns_cache_lock *lock, ns_error *err)
{
    ns_error why;
    if (j->folder && ns_make_folder(j->folder, &why) != NS_OK)
        give_up_cache(j, &why);
    uint64_t wanted = ns_hash(0, j->table.hashes, (size_t)j->table.count * sizeof(uint64_t));
    char *entry = j->folder ? ns_format("%s/%016" PRIx64, j->folder, wanted) : NULL;
    ns_status status = NS_OK;
    for (bool may = false; !may && status == NS_OK;) {
        may = !entry || ns_cache_try_lock(lock, entry);
        j->host->broadcast(j->host, &may, sizeof may, 0);
        status = may ? NS_OK : ns_comm_poll_stop(j->host, j->budget_seconds, err);
    }
    free(entry);
    return status;
}

static void save(job *j, int64_t done)
{
    ns_error why;
    if (j->folder && done > j->saved &&
        ns_feature_cache_add(j->folder, j->key, &j->table, j->lacking + j->saved, done - j->saved,
                             &why) != NS_OK)
        give_up_cache(j, &why);
    j->saved = done;
}

static void run_batch(const job *j, ns_tape *tape, const int64_t *rows, int count, float *features)
{
    ns_tape_restart(tape, NS_TAPE_INFER);
    ns_image_set batch = j->like;
    size_t bytes = ns_bytes_per_image(&batch);
    batch.pixels = ns_tape_host(tape, count * bytes);
    for (int at = 0; at < count; at++)
        memcpy(batch.pixels + at * bytes, j->pixels[rows[at]], bytes);
    ns_tensor *y = ns_backbone_features(&j->frozen_backbone->backbone, tape,
                                        ns_feed_stream(tape, &batch, 0, count, count));
    tape->backend->download(tape->backend, features, y->data,
                            (size_t)ns_shape_count(y->shape) * sizeof *features);
}

static ns_status keep_round(job *j, const float *features, int64_t first, int64_t count,
                            ns_error *err)
{
    int columns = j->table.columns;
    for (int64_t at = 0; at < count * columns; at++) {
        if (!isfinite(features[at]))
            return ns_fail(err, NS_BAD_INPUT,
                           "model.pretrained: its weights give features that are not finite");
    }
    for (int64_t at = 0; at < count; at++)
        memcpy(j->table.values + j->lacking[first + at] * columns, features + at * columns,
               (size_t)columns * sizeof *features);
    return NS_OK;
}

/* Collective. A round is one batch a rank, which keeps waits short. The batches are the same for
 * any number of ranks, and so is the rounding. */
static ns_status compute_lacking(job *j, ns_error *err)
{
    ns_comm *host = j->host;
    ns_backend *backend = j->frozen_backbone->params.backend;
    int64_t batch = ns_backbone_batch(&j->frozen_backbone->backbone, backend), done = 0;
    int64_t block = batch * j->table.columns;
    float *features = NS_NEW(float, host->size *block);
    ns_tape tape = ns_tape_new(backend, NULL, NULL);
    ns_status status = NS_OK;
    for (double saved_at = ns_now(); status == NS_OK && done < j->lacking_count;) {
        int64_t first = done + host->rank * batch;
        int64_t count = NS_MIN(host->size * batch, j->lacking_count - done);
        if (first < j->lacking_count)
            run_batch(j, &tape, j->lacking + first, (int)NS_MIN(batch, j->lacking_count - first),
                      features + host->rank * block);
        host->all_gather(host, features, (size_t)block * sizeof *features);
        if ((status = keep_round(j, features, done, count, err)) != NS_OK)
            break;
        done += count;
        if (ns_now() - saved_at > SAVE_SECONDS) {
            save(j, done);
            saved_at = ns_now();
        }
        ns_log_progress("features: %" PRId64 " of %" PRId64 " pictures", done, j->lacking_count);
        status = ns_comm_poll_stop(host, j->budget_seconds, err);
    }
    save(j, done);
    ns_tape_free(&tape);
    free(features);
    return status;
}

static ns_status fill_table(job *j, ns_error *err)
{
    const ns_backbone *backbone = &j->frozen_backbone->backbone;
    j->lacking = NS_NEW(int64_t, j->table.count);
    read_cache(j);
    ns_cache_lock lock = {0};
    if (j->lacking_count > 0) {
        NS_TRY(take_turn(j, &lock, err));
        read_cache(j);
    }
    ns_log("features: %s at %d x %d; %" PRId64 " pictures in the cache, %" PRId64 " to compute",
           ns_backbone_name(&backbone->spec), backbone->size.height, backbone->size.width,
           j->table.count - j->lacking_count, j->lacking_count);
    ns_status status = compute_lacking(j, err);
    ns_cache_unlock(&lock);
    if (status == NS_OK && j->lacking_count < j->table.count)
        j->host->broadcast(j->host, j->table.values,
                           (size_t)(j->table.count * j->table.columns) * sizeof(float), 0);
    return status;
}

static void hand_out(const job *j, ns_split *splits, int count)
{
    int columns = j->table.columns;
    const uint64_t *hash = j->hashes;
    for (ns_split *split = splits; split < splits + count; split++) {
        float *values = NS_NEW(float, split->images.count *columns);
        for (int64_t at = 0; at < split->images.count; at++)
            memcpy(values + at * columns,
                   j->table.values + ns_feature_row(&j->table, *hash++) * columns,
                   (size_t)columns * sizeof *values);
        ns_image_set_free(&split->features);
        split->features = as_vectors(split->images.count, columns, values);
    }
}

ns_status ns_extract_split_features(const ns_frozen_backbone *frozen_backbone,
                                    const ns_context *context, const ns_config *config,
                                    double budget_seconds, ns_split *splits, int count,
                                    ns_error *err)
{
    job j = {frozen_backbone, context->host, .budget_seconds = budget_seconds};
    list_images(&j, splits, count);
    if (j.host->rank == 0)
        find_folder(&j, config);
    ns_status status = fill_table(&j, err);
    if (status == NS_OK)
        hand_out(&j, splits, count);
    ns_feature_table_free(&j.table);
    free(j.hashes);
    free((void *)j.pixels);
    free(j.folder);
    free(j.lacking);
    return status;
}
