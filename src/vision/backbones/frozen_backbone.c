#include "vision/backbones/frozen_backbone.h"

#include <inttypes.h>

#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "data/cache.h"
#include "data/images/feature_cache.h"
#include "data/images/set_builder.h"
#include "nn/net.h"
#include "tensor/feed.h"
#include "vision/backbones/backbone_files.h"

#define FEATURES_VERSION 1     /* raise it when the same weights would give other features */
#define SAVE_SECONDS 30        /* the most work that a killed job loses */
#define BLOCK_FLOATS (1 << 22) /* of features on their way to or from the cache */
#define HASH_FLOATS (1 << 18)

void ns_frozen_backbone_open(ns_frozen_backbone *frozen, const ns_backbone_spec *spec,
                             ns_extent size, ns_backend *backend)
{
    ns_frozen_backbone_close(frozen);
    ns_backbone_declare_with_spec(&frozen->backbone, &frozen->params, spec, size);
    ns_params_build_frozen(&frozen->params, backend);
}

void ns_frozen_backbone_close(ns_frozen_backbone *frozen)
{
    ns_params_free(&frozen->params);
}

static ns_tensor *run_backbone(ns_tape *tape, ns_tensor *images, const void *backbone)
{
    return ns_backbone_features(backbone, tape, images);
}

ns_image_set ns_extract_features(const ns_frozen_backbone *frozen, const ns_context *context,
                                 const ns_image_set *images)
{
    const ns_backbone *backbone = &frozen->backbone;
    return ns_infer_vectors((ns_net_head){run_backbone, backbone}, backbone->features,
                            ns_backbone_batch(backbone, context->backend), context, images);
}

/* Positions run through the splits' images in their order. */
typedef struct {
    const ns_frozen_backbone *frozen;
    ns_comm *host;
    double budget_seconds;
    ns_image_set like;
    const ns_split *splits;
    ns_set_builder builders[NS_SPLITS];
    ns_feature_table table;
    int64_t *last;     /* [rows] the last position that shows it, from 1 */
    int64_t *previous; /* [positions] the one before with the same image, from 1; or 0 */
    uint64_t key;
    char *folder;                    /* rank 0's; NULL without a cache */
    int64_t *missing, missing_count; /* rows to compute */
    struct {
        int64_t count, most, *rows;
        float *values;
    } block; /* read from the cache but not yet sent, or computed but not yet saved */
} extraction;

/* Of all that decides an image's features, but for its pixels. The spec is among the weights. */
static uint64_t cache_key(const extraction *e)
{
    const ns_params *params = &e->frozen->params;
    ns_backend *backend = params->backend;
    ns_extent size = e->frozen->backbone.size;
    const int32_t facts[] = {size.height,   size.width,       e->like.height,
                             e->like.width, e->like.channels, (int32_t)backend->mode.precision};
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

/* Returns the position's split, in which it becomes the image's number. */
static int split_at(const extraction *e, int64_t *position)
{
    int s = 0;
    for (; *position >= e->splits[s].images.count; s++)
        *position -= e->splits[s].images.count;
    return s;
}

static void list_images(extraction *e, int count)
{
    int64_t total = 0;
    for (int s = 0; s < count; s++) {
        total += e->splits[s].images.count;
        e->like = e->splits[s].images.count > 0 ? ns_images_like(&e->splits[s].images, 0) : e->like;
    }
    uint64_t *hashes = NS_NEW(uint64_t, total);
    ns_share share = ns_comm_share(e->host, total);
    for (int64_t at = share.begin; at < share.begin + share.count; at++) {
        int64_t image = at;
        int s = split_at(e, &image);
        hashes[at] = ns_hash_image(0, &e->splits[s].images, image);
    }
    ns_comm_gather_shares(e->host, hashes, total, sizeof *hashes);
    e->table = ns_feature_table_new(ns_duplicate(hashes, total, sizeof *hashes), total,
                                    e->frozen->backbone.features);
    e->last = NS_NEW(int64_t, e->table.count);
    e->previous = NS_NEW(int64_t, total);
    for (int64_t at = 0; at < total; at++) {
        int64_t *last = &e->last[ns_feature_row(&e->table, hashes[at])];
        e->previous[at] = *last;
        *last = at + 1;
    }
    free(hashes);
}

static void deliver(extraction *e, int64_t row, const float *features)
{
    e->table.known[row] = true;
    for (int64_t at = e->last[row]; at > 0; at = e->previous[at - 1]) {
        int64_t image = at - 1;
        int s = split_at(e, &image);
        ns_set_builder_put(&e->builders[s], image, 1, features);
    }
}

static void add_to_block(extraction *e, int64_t row, const float *features)
{
    memcpy(e->block.values + e->block.count * e->table.columns, features,
           (size_t)e->table.columns * sizeof *features);
    e->block.rows[e->block.count++] = row;
}

/* The run has its features elsewhere, so it can go on. */
static void give_up_cache(extraction *e, const ns_error *why)
{
    ns_log("warning: features will not be kept for other runs: %s", why->message);
    free(e->folder);
    e->folder = NULL;
}

static void find_folder(extraction *e, const ns_config *config)
{
    char *root;
    ns_error why;
    if (ns_cache_folder(&root, config, &why) != NS_OK) {
        give_up_cache(e, &why);
        return;
    }
    e->key = cache_key(e);
    e->folder = ns_format("%s/features-%016" PRIx64, root, e->key);
    free(root);
}

/* Collective. Delivers rank 0's block on all ranks. False unless it was full. */
static bool send_block(extraction *e)
{
    ns_comm *host = e->host;
    int64_t count = e->block.count, columns = e->table.columns;
    host->broadcast(host, &count, sizeof count, 0);
    host->broadcast(host, e->block.rows, (size_t)count * sizeof *e->block.rows, 0);
    host->broadcast(host, e->block.values, (size_t)(count * columns) * sizeof(float), 0);
    for (int64_t at = 0; at < count; at++)
        deliver(e, e->block.rows[at], e->block.values + at * columns);
    e->block.count = 0;
    return count == e->block.most;
}

static void take_cached(void *self, int64_t row, const float *features)
{
    extraction *e = self;
    e->table.known[row] = true;
    add_to_block(e, row, features);
    if (e->block.count == e->block.most)
        send_block(e);
}

/* Collective. Rank 0 reads, and all learn which rows are missing. */
static void read_cache(extraction *e)
{
    ns_feature_table *table = &e->table;
    if (e->folder)
        ns_feature_cache_read(e->folder, e->key, table, take_cached, e);
    while (send_block(e))
        continue;
    e->missing_count = 0;
    for (int64_t row = 0; row < table->count; row++) {
        if (!table->known[row])
            e->missing[e->missing_count++] = row;
    }
}

/* Collective. Of the jobs that want the same images, one computes them at a time. */
static ns_status lock_cache(extraction *e, ns_cache_lock *lock, ns_error *err)
{
    ns_error why;
    if (e->folder && ns_make_folder(e->folder, &why) != NS_OK)
        give_up_cache(e, &why);
    uint64_t wanted = ns_hash(0, e->table.hashes, (size_t)e->table.count * sizeof(uint64_t));
    char *entry = e->folder ? ns_format("%s/%016" PRIx64, e->folder, wanted) : NULL;
    ns_status status = NS_OK;
    for (bool may = false; !may && status == NS_OK;) {
        may = !entry || ns_cache_try_lock(lock, entry);
        e->host->broadcast(e->host, &may, sizeof may, 0);
        status = may ? NS_OK : ns_comm_poll_stop(e->host, e->budget_seconds, err);
    }
    free(entry);
    return status;
}

static void save(extraction *e)
{
    ns_error why;
    if (e->folder && e->block.count > 0 &&
        ns_feature_cache_add(e->folder, e->key, &e->table, e->block.rows, e->block.count,
                             e->block.values, &why) != NS_OK)
        give_up_cache(e, &why);
    e->block.count = 0;
}

static void run_batch(const extraction *e, ns_tape *tape, const int64_t *rows, int count,
                      float *features)
{
    ns_tape_restart(tape, NS_TAPE_INFER);
    ns_image_set batch = e->like;
    size_t bytes = ns_bytes_per_image(&batch);
    batch.pixels = ns_tape_host(tape, count * bytes);
    for (int at = 0; at < count; at++) {
        int64_t image = e->last[rows[at]] - 1;
        int s = split_at(e, &image);
        ns_images_read(&e->splits[s].images, image, 1, batch.pixels + at * bytes);
    }
    ns_tensor *y = ns_backbone_features(&e->frozen->backbone, tape,
                                        ns_feed_stream(tape, &batch, 0, count, count));
    tape->backend->download(tape->backend, features, y->data,
                            (size_t)ns_shape_count(y->shape) * sizeof *features);
}

static ns_status keep_round(extraction *e, const float *features, int64_t first, int64_t count,
                            ns_error *err)
{
    int columns = e->table.columns;
    for (int64_t at = 0; at < count * columns; at++) {
        if (!isfinite(features[at]))
            return ns_fail(err, NS_BAD_INPUT,
                           "model.pretrained: its weights give features that are not finite");
    }
    for (int64_t at = 0; at < count; at++) {
        deliver(e, e->missing[first + at], features + at * columns);
        if (e->folder)
            add_to_block(e, e->missing[first + at], features + at * columns);
        if (e->block.count == e->block.most)
            save(e);
    }
    return NS_OK;
}

/* Collective. A round is one batch a rank, which keeps waits short. The batches are the same for
 * any number of ranks, and so is the rounding. */
static ns_status compute_missing(extraction *e, ns_error *err)
{
    ns_comm *host = e->host;
    ns_backend *backend = e->frozen->params.backend;
    int64_t batch = ns_backbone_batch(&e->frozen->backbone, backend), done = 0;
    int64_t block = batch * e->table.columns;
    float *features = NS_NEW(float, host->size *block);
    ns_tape tape = ns_tape_new(backend, NULL, NULL);
    ns_status status = NS_OK;
    for (double saved_at = ns_now(); status == NS_OK && done < e->missing_count;) {
        int64_t first = done + host->rank * batch;
        int64_t count = NS_MIN(host->size * batch, e->missing_count - done);
        if (first < e->missing_count)
            run_batch(e, &tape, e->missing + first, (int)NS_MIN(batch, e->missing_count - first),
                      features + host->rank * block);
        host->all_gather(host, features, (size_t)block * sizeof *features);
        if ((status = keep_round(e, features, done, count, err)) != NS_OK)
            break;
        done += count;
        if (ns_now() - saved_at > SAVE_SECONDS) {
            save(e);
            saved_at = ns_now();
        }
        ns_log_progress("features: %" PRId64 " of %" PRId64 " pictures", done, e->missing_count);
        status = ns_comm_poll_stop(host, e->budget_seconds, err);
    }
    save(e);
    ns_tape_free(&tape);
    free(features);
    return status;
}

static ns_status fill_table(extraction *e, ns_error *err)
{
    const ns_backbone *backbone = &e->frozen->backbone;
    e->missing = NS_NEW(int64_t, e->table.count);
    read_cache(e);
    ns_cache_lock lock = {0};
    if (e->missing_count > 0) {
        NS_TRY(lock_cache(e, &lock, err));
        read_cache(e);
    }
    ns_log("features: %s at %d x %d; %" PRId64 " pictures in the cache, %" PRId64 " to compute",
           ns_backbone_name(&backbone->spec), backbone->size.height, backbone->size.width,
           e->table.count - e->missing_count, e->missing_count);
    ns_status status = compute_missing(e, err);
    ns_cache_unlock(&lock);
    return status;
}

ns_status ns_extract_split_features(const ns_frozen_backbone *frozen, const ns_context *context,
                                    const ns_config *config, double budget_seconds,
                                    ns_split *splits, int count, ns_error *err)
{
    int columns = frozen->backbone.features;
    extraction e = {frozen, context->host, budget_seconds, .splits = splits};
    list_images(&e, count);
    e.block.most = NS_MAX(1, NS_MIN(BLOCK_FLOATS / columns, e.table.count));
    e.block.rows = NS_NEW(int64_t, e.block.most);
    e.block.values = NS_NEW(float, e.block.most *columns);
    for (int s = 0; s < count; s++) {
        ns_image_set_free(&splits[s].features);
        ns_image_set shape = ns_vectors(splits[s].images.count, columns, NULL);
        e.builders[s] = ns_set_builder_open(e.host, &shape);
    }
    if (e.host->rank == 0)
        find_folder(&e, config);
    ns_status status = fill_table(&e, err);
    for (int s = 0; s < count; s++)
        splits[s].features = ns_set_builder_finish(&e.builders[s], e.host);
    ns_feature_table_free(&e.table);
    free(e.block.rows);
    free(e.block.values);
    free(e.last);
    free(e.previous);
    free(e.folder);
    free(e.missing);
    return status;
}
