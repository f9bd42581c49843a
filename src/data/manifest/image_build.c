#include "data/manifest/image_build.h"

#include <inttypes.h>

#include "core/log.h"
#include "core/memory.h"
#include "data/manifest/image_store.h"

/* Ranks meet after each round, which keeps memory small and waits below comm.timeout. */
#define ROUND_BYTES (64 << 20)
#define ROUND_IMAGES 256 /* a rank */
#define MAX_SPLIT 200e9

typedef struct {
    const ns_image_plan *plan;
    const ns_image_build_request *request;
    int32_t *images, count; /* to decode, in the order of their files */
    int32_t *begin;         /* [ranks + 1] each rank's share of them */
    /* On rank 0: */
    ns_image_writer writers[NS_SPLITS];
    int32_t *number[NS_SPLITS]; /* [indexed images] in the split, from 1; NULL if unwanted */
    bool saw_colour;
} job;

/* Near-equal shares that cut no image file in two. */
static void share_out(job *j)
{
    const ns_image_index *image_index = &j->plan->selection->image_index;
    int ranks = j->plan->host->size;
    j->begin = NS_NEW(int32_t, ranks + 1);
    for (int rank = 1; rank <= ranks; rank++) {
        int32_t at = (int32_t)NS_MAX(j->begin[rank - 1], ns_share_begin(j->count, rank, ranks));
        while (!j->request->shape.features && at > 0 && at < j->count &&
               ns_image_index_region(image_index, j->images[at]).file ==
                   ns_image_index_region(image_index, j->images[at - 1]).file)
            at++;
        j->begin[rank] = at;
    }
}

static ns_status open_writers(job *j, ns_error *err)
{
    const ns_selection *selection = j->plan->selection;
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        if (!(j->request->splits >> id & 1))
            continue;
        ns_image_set shape = j->request->shape;
        shape.count = selection->counts[id];
        double bytes = (double)shape.count * (double)ns_bytes_per_image(&shape);
        if (bytes > MAX_SPLIT)
            return ns_config_fail(j->plan->settings->config, "data.size", err,
                                  "the %" PRId64 " pictures of the %s split would take %.0f GB; "
                                  "the limit is %.0f GB",
                                  shape.count, ns_split_names[id], bytes / 1e9, MAX_SPLIT / 1e9);
        NS_TRY(ns_image_writer_open(&j->writers[id], j->request->paths[id], &shape, err));
        j->number[id] = NS_NEW(int32_t, selection->image_index.regions.count);
        for (int32_t at = 0; at < shape.count; at++)
            j->number[id][selection->images[id][at]] = at + 1;
    }
    return NS_OK;
}

static bool has_colour(const uint8_t *rgb, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += 3) {
        if (rgb[at] != rgb[at + 1] || rgb[at] != rgb[at + 2])
            return true;
    }
    return false;
}

static ns_status write_image(job *j, int32_t image, const uint8_t *pixels, ns_error *err)
{
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        if (!j->number[id] || j->number[id][image] == 0)
            continue;
        if (id == NS_TRAIN && j->request->grey_if_training_is && !j->saw_colour)
            j->saw_colour = has_colour(pixels, ns_bytes_per_image(&j->request->shape));
        NS_TRY(ns_image_writer_put(&j->writers[id], j->number[id][image] - 1, pixels, err));
    }
    return NS_OK;
}

/* The images of a rank in the round that starts `done` into each share. */
static int32_t round_size(const job *j, int rank, int32_t done, int32_t each)
{
    return NS_MAX(0, NS_MIN(each, j->begin[rank + 1] - j->begin[rank] - done));
}

static ns_status write_round(job *j, const uint8_t *blocks, int32_t done, int32_t each,
                             ns_error *err)
{
    size_t bytes = ns_bytes_per_image(&j->request->shape);
    for (int rank = 0; rank < j->plan->host->size; rank++) {
        for (int32_t at = 0; at < round_size(j, rank, done, each); at++)
            NS_TRY(write_image(j, j->images[j->begin[rank] + done + at],
                               blocks + ((size_t)rank * each + at) * bytes, err));
    }
    return NS_OK;
}

/* After a fault the rounds go on through the images before it, so that the message names the
 * same row on any number of ranks. */
static ns_status decode_in_rounds(job *j, ns_error *err)
{
    ns_comm *host = j->plan->host;
    size_t bytes = ns_bytes_per_image(&j->request->shape);
    int32_t each = (int32_t)NS_MAX(1, NS_MIN(ROUND_IMAGES, ROUND_BYTES / bytes / host->size));
    int32_t longest = 0;
    for (int rank = 0; rank < host->size; rank++)
        longest = NS_MAX(longest, j->begin[rank + 1] - j->begin[rank]);
    uint8_t *blocks = ns_alloc((int64_t)host->size * each, bytes);
    ns_image_reader reader = {.image_index = &j->plan->selection->image_index,
                              .shape = j->request->shape,
                              .levels = j->plan->levels,
                              .threads = j->plan->threads};
    ns_image_fault fault = {.image = NS_NO_FAULT};
    ns_status read = NS_OK, written = NS_OK;
    for (int32_t done = 0; written == NS_OK && done < longest; done += each) {
        int32_t own = round_size(j, host->rank, done, each);
        if (own > 0)
            ns_image_reader_read(&reader, j->images + j->begin[host->rank] + done, own,
                                 blocks + (size_t)host->rank * each * bytes, &fault);
        if ((read = ns_share_fault(host, &fault, err)) != NS_OK)
            continue;
        host->all_gather(host, blocks, each * bytes);
        written = ns_comm_agree(
            host, host->rank == 0 ? write_round(j, blocks, done, each, err) : NS_OK, err);
        if (done + each < longest)
            ns_log_progress("decoding %d pictures: %.0f%%", j->count,
                            100.0 * (done + each) / longest);
    }
    ns_image_reader_close(&reader);
    free(blocks);
    return read != NS_OK ? read : written;
}

static ns_status commit_files(job *j, ns_error *err)
{
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        if (!j->number[id])
            continue;
        if (j->request->grey_if_training_is && !j->saw_colour)
            NS_TRY(ns_image_writer_make_grey(&j->writers[id], err));
        NS_TRY(ns_image_writer_commit(&j->writers[id], j->request->keys[id], err));
    }
    return NS_OK;
}

ns_status ns_images_build(const ns_image_plan *plan, const ns_image_build_request *request,
                          ns_error *err)
{
    ns_comm *host = plan->host;
    job j = {.plan = plan, .request = request};
    j.images = ns_images_by_file(plan->selection, request->splits, &j.count);
    share_out(&j);
    ns_status status = ns_comm_agree(host, host->rank == 0 ? open_writers(&j, err) : NS_OK, err);
    if (status == NS_OK)
        status = decode_in_rounds(&j, err);
    if (status == NS_OK)
        status = ns_comm_agree(host, commit_files(&j, err), err);
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        ns_image_writer_close(&j.writers[id]);
        free(j.number[id]);
    }
    free(j.images);
    free(j.begin);
    return status;
}
