#include "data/manifest/image_inspection.h"

#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/text.h"
#include "data/cache.h"
#include "data/file_digest.h"
#include "io/safetensors.h"

#define INSPECTION_VERSION 2 /* raise it when the same files would give other facts */
/* Ranks meet after so many images a thread, which keeps waits below comm.timeout. */
#define ROUND_IMAGES 256
#define ROUND_FILES 512
#define MAX_LISTED 1000

static const ns_file_format format = {"nesy inspection", INSPECTION_VERSION};

typedef struct {
    ns_inspection *out;
    const ns_image_index *image_index;
    ns_comm *host;
    int threads;
    char *folder;
} inspector;

int32_t *ns_order_by_file(const ns_image_index *image_index, const bool *wanted, int32_t begin,
                          int32_t end, int32_t *count)
{
    int32_t files = image_index->files.keys.count, *next = NS_NEW(int32_t, files + 1);
    for (int32_t image = begin; image < end; image++)
        next[ns_image_index_region(image_index, image).file + 1] += !wanted || wanted[image];
    for (int32_t file = 0; file < files; file++)
        next[file + 1] += next[file];
    int32_t *images = NS_NEW(int32_t, *count = next[files]);
    for (int32_t image = begin; image < end; image++) {
        if (!wanted || wanted[image])
            images[next[ns_image_index_region(image_index, image).file]++] = image;
    }
    free(next);
    return images;
}

/* A round's files are the same on any number of ranks, so that their digests are found again. */
static void identify_files(const inspector *in)
{
    int32_t files = in->image_index->files.keys.count;
    int64_t rounds = ns_ceil_div(files, ROUND_FILES), longest = ns_ceil_div(rounds, in->host->size);
    in->out->identities = NS_NEW(uint64_t, rounds * ROUND_FILES);
    ns_share share = ns_comm_share(in->host, rounds);
    for (int64_t done = 0; done < longest; done++) {
        const char *paths[ROUND_FILES];
        int32_t first = (int32_t)(share.begin + done) * ROUND_FILES;
        int count = done < share.count ? NS_MIN(ROUND_FILES, files - first) : 0;
        for (int at = 0; at < count; at++)
            paths[at] = ns_numbered_text(&in->image_index->files, first + at);
        if (count > 0)
            ns_digest_files(in->out->identities + first, paths, count, in->folder, in->threads);
        in->host->all_reduce(in->host, &(int32_t){0}, 1, NS_I32);
    }
    ns_comm_gather_shares(in->host, in->out->identities, rounds, ROUND_FILES * sizeof(uint64_t));
}

/* Those that are not known to be sound: a file that could not be read may be readable now. Returns
 * how many turned out so. */
static int32_t decode_unknown(const inspector *in, int32_t begin, int32_t end)
{
    ns_comm *host = in->host;
    bool *unknown = NS_NEW(bool, end);
    for (int32_t image = begin; image < end; image++)
        unknown[image] = !in->out->facts[image].is_sound;
    int32_t count, sound = 0,
                   *images = ns_order_by_file(in->image_index, unknown, begin, end, &count);
    ns_image_facts *found = NS_NEW(ns_image_facts, count);
    ns_image_reader reader = {.image_index = in->image_index, .threads = in->threads};
    ns_share share = ns_comm_share(host, count);
    int64_t longest = ns_ceil_div(count, host->size);
    for (int64_t done = 0; done < longest; done += ROUND_IMAGES) {
        int64_t at = share.begin + done, own = NS_MIN(ROUND_IMAGES, share.count - done);
        if (own > 0)
            ns_image_reader_inspect(&reader, images + at, (int32_t)own, found + at);
        host->all_reduce(host, &(int32_t){0}, 1, NS_I32);
        if (done + ROUND_IMAGES < longest)
            ns_log_progress("inspecting %d pictures: %.0f%%", count,
                            100.0 * (double)(done + ROUND_IMAGES) / (double)longest);
    }
    ns_image_reader_close(&reader);
    ns_comm_gather_shares(host, found, count, sizeof *found);
    for (int32_t at = 0; at < count; at++) {
        in->out->facts[images[at]] = found[at];
        sound += found[at].is_sound;
    }
    free(found);
    free(images);
    free(unknown);
    return sound;
}

static char *entry_path(const inspector *in, int32_t begin, int32_t end)
{
    uint64_t key = INSPECTION_VERSION, origin = 0;
    for (int32_t image = begin; image < end; image++) {
        key = ns_image_region_key(key, ns_image_index_region(in->image_index, image),
                                  in->out->identities);
        origin = ns_image_origin_key(origin, in->image_index, image);
    }
    return ns_cache_version_path(in->folder, "inspected", origin, key, ".safetensors");
}

static bool read_entry(const char *path, const ns_array *facts)
{
    ns_safetensors *file;
    ns_error ignored; /* it is made again */
    bool found = ns_safetensors_open(&file, path, format, &ignored) == NS_OK &&
                 ns_safetensors_get(file, facts, &ignored) == NS_OK;
    ns_safetensors_close(file);
    return found;
}

/* An entry that cannot be written only costs time. The images' own entries report the folder. */
static void inspect_part(const inspector *in, int32_t begin, int32_t end)
{
    ns_comm *host = in->host;
    size_t bytes = (size_t)(end - begin) * sizeof(ns_image_facts);
    ns_array facts = {"facts", NS_I32, {1, {(int64_t)bytes / 4}}, in->out->facts + begin};
    char *path = entry_path(in, begin, end);
    ns_error ignored;
    ns_cache_lock lock = {0};
    bool locks = host->rank == 0 && !read_entry(path, &facts) &&
                 ns_make_folder(in->folder, &ignored) == NS_OK;
    ns_cache_wait_for_lock(&lock, locks ? path : NULL, host);
    if (locks && !read_entry(path, &facts) && lock.path)
        ns_output_clean_up_here(path);
    host->broadcast(host, facts.data, bytes, 0);
    if (decode_unknown(in, begin, end) > 0 && host->rank == 0 &&
        ns_safetensors_write(path, format, &facts, 1, &ignored) == NS_OK)
        ns_cache_remove_stale(path);
    ns_cache_unlock(&lock);
    free(path);
}

ns_status ns_inspect_images(ns_inspection *inspection, const ns_image_index *image_index,
                            const int32_t *ends, int parts, const ns_dataset_settings *settings,
                            ns_comm *host, int threads, ns_error *err)
{
    *inspection = (ns_inspection){.facts = NS_NEW(ns_image_facts, image_index->regions.count)};
    inspector in = {inspection, image_index, host, threads, NULL};
    ns_status status = ns_comm_agree(host, ns_cache_folder(&in.folder, settings->config, err), err);
    if (status == NS_OK)
        identify_files(&in);
    for (int32_t part = 0, begin = 0; status == NS_OK && part < parts; begin = ends[part++]) {
        if (ends[part] > begin)
            inspect_part(&in, begin, ends[part]);
    }
    free(in.folder);
    NS_TRY(status);
    ns_image_reader reader = {.image_index = image_index, .threads = 1};
    if (host->rank == 0)
        status = ns_report_bad_images(&reader, inspection->facts, settings->skip_bad_images, err);
    ns_image_reader_close(&reader);
    return ns_comm_agree(host, status, err);
}

void ns_inspection_free(ns_inspection *inspection)
{
    free(inspection->identities);
    free(inspection->facts);
    *inspection = (ns_inspection){0};
}

/* A file that cannot be opened is one fault, however many of its boxes are named. */
static int32_t *list_faults(const ns_image_index *image_index, const ns_image_facts *facts,
                            int32_t *count)
{
    bool *listed = NS_NEW(bool, image_index->files.keys.count);
    int32_t *faults = NULL;
    for (int32_t image = *count = 0; image < image_index->regions.count; image++) {
        int32_t file = ns_image_index_region(image_index, image).file;
        if (facts[image].is_sound || listed[file])
            continue;
        listed[file] = facts[image].channels == 0;
        NS_GROW(faults, *count);
        faults[(*count)++] = image;
    }
    free(listed);
    return faults;
}

ns_status ns_report_bad_images(ns_image_reader *reader, const ns_image_facts *facts, bool skips,
                               ns_error *err)
{
    int32_t count, *faults = list_faults(reader->image_index, facts, &count);
    bool any_opens = false;
    for (int32_t image = 0; image < reader->image_index->regions.count; image++)
        any_opens |= facts[image].channels > 0;
    int32_t listed = any_opens && (skips || count > 1) ? NS_MIN(count, MAX_LISTED) : 0;
    for (int32_t at = 0; at < listed; at++) {
        ns_image_reader_explain(reader, faults[at], err);
        ns_log("%s%s", skips ? "skipped: " : "", err->message);
    }
    if (listed > 0 && count > listed)
        ns_log("and %s", ns_plural(count - listed, "more bad picture").text);
    bool fails = count > 0 && (!skips || !any_opens);
    if (fails)
        ns_image_reader_explain(reader, faults[0], err);
    free(faults);
    if (fails && !any_opens && count > 1)
        ns_error_set(err, "%s; none of the %d files can be read", err->message, count);
    if (fails && any_opens)
        ns_error_set(err,
                     "%s; data.skip_bad_pictures = true leaves out the examples that show %s%s",
                     err->message, count > 1 ? "the " : "it",
                     count > 1 ? ns_plural(count, "bad picture").text : "");
    return fails ? NS_BAD_INPUT : NS_OK;
}
