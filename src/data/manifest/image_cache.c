#include "data/manifest/image_cache.h"

#include <errno.h>

#include "core/memory.h"
#include "data/cache.h"
#include "data/manifest/image_build.h"
#include "data/manifest/image_store.h"

#define COPY_BYTES (16 << 20)

typedef struct {
    const ns_image_plan *plan;
    ns_split *splits;
    char *folder, *paths[NS_SPLITS];
    uint64_t keys[NS_SPLITS];
} cache;

static bool open_split(const cache *c, ns_split_id id, bool verify)
{
    return ns_image_store_open(&c->splits[id].images, c->paths[id], c->keys[id],
                               c->plan->selection->counts[id], verify);
}

/* Collective. Rank 0 opens what it can. Returns a bit for each split that it still lacks. */
static unsigned open_on_first_rank(const cache *c, bool verify)
{
    ns_comm *host = c->plan->host;
    unsigned lacking = 0;
    for (ns_split_id id = NS_TRAIN; host->rank == 0 && id < NS_SPLITS; id++) {
        const ns_image_set *images = &c->splits[id].images;
        if (images->count > 0 && !images->file && !open_split(c, id, verify))
            lacking |= 1U << id;
    }
    host->broadcast(host, &lacking, sizeof lacking, 0);
    return lacking;
}

/* Collective. Rank 0's images, without their pixels. */
static ns_image_set first_ranks_images(const cache *c, ns_split_id id)
{
    ns_image_set images = c->splits[id].images;
    c->plan->host->broadcast(c->plan->host, &images, sizeof images, 0);
    images.file = NULL;
    return images;
}

static ns_status prepare_folder(const cache *c, ns_error *err)
{
    return ns_cache_prepare(c->folder, c->plan->settings->config, err);
}

static ns_status build_lacking(const cache *c, unsigned lacking, const ns_cache_lock *lock,
                               ns_error *err)
{
    const ns_image_plan *plan = c->plan;
    for (ns_split_id id = NS_TRAIN; plan->host->rank == 0 && id < NS_SPLITS; id++) {
        if (lacking >> id & 1)
            ns_cache_clear(lock, c->paths[id], "damaged");
    }
    ns_image_build_request request = {lacking, c->paths, c->keys,
                                      .shape = first_ranks_images(c, NS_TRAIN)};
    if (lacking >> NS_TRAIN & 1) {
        request.shape = ns_image_plan_shape(plan);
        request.grey_if_training_is =
            !request.shape.features && request.shape.channels == 3 && plan->settings->channels == 0;
    }
    NS_TRY(ns_images_build(plan, &request, err));
    if (open_on_first_rank(c, false))
        return ns_fail(err, NS_FAILED, "%s: cannot read the pictures that were just written there",
                       c->folder);
    for (ns_split_id id = NS_TRAIN; plan->host->rank == 0 && id < NS_SPLITS; id++) {
        if (lacking >> id & 1)
            ns_cache_remove_stale(c->paths[id]);
    }
    return NS_OK;
}

/* Every key depends on training's, so the lock on that entry stands for all. */
static ns_status fill_on_first_rank(const cache *c, ns_error *err)
{
    ns_comm *host = c->plan->host;
    if (!open_on_first_rank(c, true))
        return NS_OK;
    NS_TRY(ns_comm_agree(host, host->rank == 0 ? prepare_folder(c, err) : NS_OK, err));
    ns_cache_lock lock = {0};
    ns_cache_wait_for_lock(&lock, c->paths[NS_TRAIN], host);
    unsigned lacking = open_on_first_rank(c, true);
    ns_status status = lacking ? build_lacking(c, lacking, &lock, err) : NS_OK;
    ns_cache_unlock(&lock);
    return status;
}

/* Collective. Sends rank 0's file to the ranks that lack it. */
static ns_status copy_from_first_rank(const cache *c, ns_split_id id, size_t bytes, bool lacks,
                                      ns_error *err)
{
    ns_comm *host = c->plan->host;
    ns_output output = {0};
    ns_status status = lacks ? prepare_folder(c, err) : NS_OK;
    if (lacks && status == NS_OK)
        status = ns_output_open(&output, c->paths[id], err);
    uint8_t *block = NS_NEW(uint8_t, COPY_BYTES);
    for (size_t done = 0; done < bytes; done += COPY_BYTES) {
        size_t size = NS_MIN(COPY_BYTES, bytes - done);
        if (host->rank == 0 &&
            !ns_read_at(fileno(c->splits[id].images.file), block, size, (int64_t)done))
            ns_fatal("%s: %s", c->paths[id], strerror(errno));
        host->broadcast(host, block, size, 0);
        if (output.stream)
            fwrite(block, 1, size, output.stream);
    }
    free(block);
    if (output.stream)
        status = ns_output_commit(&output, err);
    if (lacks && status == NS_OK && !open_split(c, id, false))
        status = ns_fail(err, NS_FAILED, "%s: cannot read what was just written", c->paths[id]);
    if (lacks && status == NS_OK)
        ns_cache_remove_stale(c->paths[id]);
    return ns_comm_agree(host, status, err);
}

/* The first rank of each host verifies the file for the rest. */
static ns_status open_on_other_ranks(const cache *c, ns_split_id id, ns_error *err)
{
    ns_comm *host = c->plan->host;
    ns_image_set first = first_ranks_images(c, id), *own = &c->splits[id].images;
    for (ns_cache_turn turn = NS_FIRST_OF_HOST; turn < NS_CACHE_TURNS; turn++) {
        bool lacks = turn == ns_cache_turn_of(host) &&
                     !(open_split(c, id, turn == NS_FIRST_OF_HOST) && own->digest == first.digest);
        if (lacks) {
            ns_image_set_free(own);
            own->count = first.count;
        }
        int32_t lacking = lacks;
        host->all_reduce(host, &lacking, 1, NS_I32);
        if (lacking > 0)
            NS_TRY(copy_from_first_rank(c, id, ns_image_store_bytes(&first), lacks, err));
    }
    return NS_OK;
}

static void load_if_small(ns_image_set *images)
{
    if (!images->file || !ns_fits_in_memory(images))
        return;
    images->pixels = ns_alloc(1, ns_image_set_bytes(images));
    ns_images_read(images, 0, images->count, images->pixels);
    fclose(images->file);
    images->file = NULL;
}

static ns_status open_all(cache *c, ns_error *err)
{
    const ns_image_plan *plan = c->plan;
    NS_TRY(
        ns_comm_agree(plan->host, ns_cache_folder(&c->folder, plan->settings->config, err), err));
    uint64_t origins[NS_SPLITS];
    ns_image_plan_keys(plan, c->keys, origins);
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++)
        c->paths[id] = ns_cache_version_path(c->folder, ns_split_names[id], origins[id],
                                             c->keys[id], ".pictures");
    NS_TRY(fill_on_first_rank(c, err));
    const ns_image_set *train = &c->splits[NS_TRAIN].images;
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        if (plan->selection->counts[id] > 0)
            NS_TRY(open_on_other_ranks(c, id, err));
        else
            c->splits[id].images = (ns_image_set){0, train->height, train->width, train->channels,
                                                  .features = train->features};
        load_if_small(&c->splits[id].images);
    }
    return NS_OK;
}

ns_status ns_image_cache_open(ns_dataset *dataset, const ns_image_plan *plan, ns_error *err)
{
    cache c = {.plan = plan, .splits = dataset->splits};
    ns_status status = open_all(&c, err);
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++)
        free(c.paths[id]);
    free(c.folder);
    return status;
}
