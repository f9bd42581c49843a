#include "data/scenes/store_file.h"

#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/random.h"
#include "data/cache.h"

#define MAGIC 0x454e4543535f534eULL /* "NS_SCENE" on a little-endian machine */

enum {
    CLASSES,
    PREDICATES,
    CLASS_IDS,
    ABSENT,
    PRESENT,
    IMAGE_FILES,
    PLACES,
    LISTS = PLACES + NS_DIAGNOSTIC_KINDS
};

typedef struct {
    int64_t offsets_at, texts_at, list_counts[LISTS], diagnostic_counts[NS_DIAGNOSTIC_KINDS];
    ns_scene_tally tallies[NS_SCENE_SPLITS];
    int64_t feature_size, stuff, has_detections, has_masks, has_evidence, carved[NS_SCENE_SPLITS];
    uint64_t image_files, fingerprint, key, version, magic, checksum;
} trailer;

static void put(ns_store_writer *writer, const void *bytes, size_t size)
{
    if (size == 0 || !writer->out)
        return;
    fwrite(bytes, 1, size, writer->out);
    writer->checksum = (uint32_t)crc32_z(writer->checksum, bytes, size);
    writer->size += (int64_t)size;
}

static void put_text(ns_store_writer *writer, const char *text)
{
    put(writer, text, strlen(text) + 1);
}

/* What the fingerprint covers. */
static void put_content(ns_store_writer *writer, uint64_t *hash, const void *bytes, size_t size)
{
    put(writer, bytes, size);
    *hash = ns_hash(*hash, bytes, size);
}

static void align(ns_store_writer *writer)
{
    put(writer, &(int64_t){0}, (size_t)(-writer->size & 7));
}

void ns_tally_scene(ns_scene_tally *tally, const ns_scene *scene)
{
    tally->images++;
    tally->unrelated += scene->relation_count == 0;
    tally->entities += scene->annotated.count;
    tally->detections += scene->detected.count;
    tally->relations += scene->relation_count;
    for (int i = 0; i < scene->detected.count; i++)
        tally->matched += scene->detected.list[i].match >= 0;
    for (int i = 0; i < scene->relation_count; i++)
        tally->annotated += scene->relations[i].repeats;
    for (int kind = 0; scene->dropped && kind < NS_DROP_KINDS; kind++)
        tally->dropped[kind] += scene->dropped[kind];
}

/* Only their width and height were read, which is not worth a digest of each. */
static uint64_t identify_files(ns_names paths)
{
    uint64_t key = 0;
    for (int i = 0; i < paths.count; i++) {
        struct stat info;
        if (stat(paths.names[i], &info))
            continue;
        info.st_ctim = info.st_mtim; /* a chmod must not replace what other jobs have mapped */
        key = ns_file_identity(key, paths.names[i], &info);
    }
    return key;
}

void ns_store_add(ns_store_writer *writer, ns_split_id split, const ns_scene *scene)
{
    NS_GROW(writer->offsets[split], writer->tallies[split].images);
    writer->offsets[split][writer->tallies[split].images] = writer->size;
    ns_tally_scene(&writer->tallies[split], scene);

    uint64_t *hash = &writer->hashes[split];
    ns_stored_header header = {scene->width, scene->height, scene->annotated.count,
                               scene->detected.count, scene->relation_count};
    put_content(writer, hash, &header, sizeof header);
    ns_stored_losses losses = {scene->cut_count, scene->lost_count, {0}};
    if (scene->dropped)
        memcpy(losses.dropped, scene->dropped, sizeof losses.dropped);
    put(writer, &losses, sizeof losses);
    const ns_entities *sets[] = {&scene->annotated, &scene->detected};
    for (int i = 0; i < 2; i++) {
        size_t count = (size_t)sets[i]->count;
        put_content(writer, hash, sets[i]->list, count * sizeof(ns_entity));
        if (i == 0 && losses.cut > 0)
            put(writer, sets[i]->list + count, losses.cut * sizeof(ns_entity));
        put_content(writer, hash, sets[i]->features, count * writer->feature_size * sizeof(float));
    }
    put_content(writer, hash, scene->relations, scene->relation_count * sizeof(ns_relation));
    if (losses.lost > 0)
        put(writer, scene->relations + scene->relation_count, losses.lost * sizeof(ns_relation));
    if (writer->has_evidence)
        put_content(writer, hash, scene->evidence,
                    sizeof(float) * header.annotated * header.annotated *
                        writer->vocabulary.predicates.count);
    put_content(writer, hash, scene->id, strlen(scene->id) + 1);
    put_text(writer, scene->image);
    put_text(writer, scene->annotated.panoptic);
    put_text(writer, scene->detected.panoptic);
    align(writer);
}

void ns_store_end(ns_store_writer *writer, const ns_diagnostics *diagnostics)
{
    trailer end = {.offsets_at = writer->size,
                   .feature_size = writer->feature_size,
                   .stuff = writer->stuff,
                   .has_detections = writer->has_detections,
                   .has_masks = writer->has_masks,
                   .has_evidence = writer->has_evidence,
                   .image_files = identify_files(writer->image_files),
                   .fingerprint = ns_hash(0, writer->hashes, sizeof writer->hashes),
                   .key = writer->key,
                   .version = NS_STORE_VERSION,
                   .magic = MAGIC};
    memcpy(end.tallies, writer->tallies, sizeof end.tallies);
    memcpy(end.diagnostic_counts, diagnostics->counts, sizeof end.diagnostic_counts);
    for (int split = 0; split < NS_SCENE_SPLITS; split++) {
        put(writer, writer->offsets[split], end.tallies[split].images * sizeof(int64_t));
        end.carved[split] = writer->carved[split];
        free(writer->offsets[split]);
        writer->offsets[split] = NULL;
    }
    end.texts_at = writer->size;
    ns_names lists[LISTS] = {writer->vocabulary.classes,   writer->vocabulary.predicates,
                             writer->vocabulary.class_ids, writer->folders[0],
                             writer->folders[1],           writer->image_files};
    for (int kind = 0; kind < NS_DIAGNOSTIC_KINDS; kind++)
        lists[PLACES + kind] = ns_text_list_view(&diagnostics->places[kind]);
    for (int list = 0; list < LISTS; list++) {
        end.list_counts[list] = lists[list].count;
        for (int i = 0; i < lists[list].count; i++) {
            const char *text = lists[list].names[i];
            put_text(writer, text);
            if (list <= PREDICATES)
                end.fingerprint = ns_hash(end.fingerprint + list, text, strlen(text));
        }
    }
    align(writer);
    put(writer, &end, offsetof(trailer, checksum));
    end.checksum = writer->checksum;
    put(writer, &end.checksum, sizeof end.checksum);
}

static const trailer *trailer_of(const char *bytes, size_t size)
{
    return (const trailer *)(bytes + size) - 1;
}

static uint64_t checksum_of(ns_mapping *file, size_t size)
{
    enum { BLOCK = 1 << 20 };
    uLong checksum = 0;
    for (size_t done = 0; done < size; done += BLOCK) {
        ns_mapping_touch(file, BLOCK);
        checksum = crc32_z(checksum, (const Bytef *)file->bytes + done, NS_MIN(BLOCK, size - done));
    }
    return checksum;
}

static bool is_intact(ns_mapping *file, uint64_t key, bool verify)
{
    const trailer *end = trailer_of(file->bytes, file->size);
    return end->magic == MAGIC && end->version == NS_STORE_VERSION && end->key == key &&
           (!verify || end->checksum == checksum_of(file, file->size - sizeof end->checksum));
}

/* The caller frees the array that the lists point into. */
static const char **find_texts(const char *bytes, const trailer *end, ns_names lists[LISTS])
{
    int64_t total = 0;
    for (int list = 0; list < LISTS; list++)
        total += end->list_counts[list];
    const char **texts = NS_NEW(const char *, total), **next = texts, *at = bytes + end->texts_at;
    for (int list = 0; list < LISTS; list++) {
        lists[list] = (ns_names){(int)end->list_counts[list], next};
        for (int i = 0; i < lists[list].count; i++, at += strlen(at) + 1)
            *next++ = at;
    }
    return texts;
}

static bool is_current(const char *bytes, size_t size, bool verify)
{
    ns_names lists[LISTS];
    const char **texts = find_texts(bytes, trailer_of(bytes, size), lists);
    bool same =
        !verify || identify_files(lists[IMAGE_FILES]) == trailer_of(bytes, size)->image_files;
    for (int list = ABSENT; list <= PRESENT; list++) {
        for (int i = 0; i < lists[list].count; i++)
            same = same && ns_exists(lists[list].names[i]) == (list == PRESENT);
    }
    free(texts);
    return same;
}

static void adopt(ns_scenes *scenes, ns_mapping file)
{
    const char *bytes = file.bytes;
    struct ns_scene_store *store = scenes->store;
    const trailer *end = trailer_of(bytes, file.size);
    ns_names lists[LISTS];
    store->file = file;
    store->texts = find_texts(bytes, end, lists);
    *scenes = (ns_scenes){.vocabulary = {lists[CLASSES], lists[PREDICATES], lists[CLASS_IDS]},
                          .feature_size = (int)end->feature_size,
                          .stuff = (int)end->stuff,
                          .has_detections = end->has_detections,
                          .has_masks = end->has_masks,
                          .has_evidence = end->has_evidence,
                          .fingerprint = end->fingerprint,
                          .store = store};
    const int64_t *offsets = (const int64_t *)(bytes + end->offsets_at);
    for (int split = 0; split < NS_SCENE_SPLITS; split++) {
        store->tallies[split] = end->tallies[split];
        store->carved[split] = end->carved[split];
        store->offsets[split] = offsets;
        offsets += scenes->counts[split] = end->tallies[split].images;
    }
    ns_diagnostics_free(&store->diagnostics);
    for (int kind = 0; kind < NS_DIAGNOSTIC_KINDS; kind++) {
        store->diagnostics.counts[kind] = end->diagnostic_counts[kind];
        for (int i = 0; i < lists[PLACES + kind].count; i++)
            ns_text_list_add(&store->diagnostics.places[kind], lists[PLACES + kind].names[i]);
    }
}

bool ns_store_map(ns_scenes *scenes, int file, uint64_t key, bool verify)
{
    struct stat info;
    size_t size = fstat(file, &info) == 0 ? (size_t)info.st_size : 0;
    if (size < sizeof(trailer) || size % 8 != 0)
        return false;
    ns_mapping mapping;
    if (!ns_mapping_open(&mapping, file, size))
        return false;
    if (!is_intact(&mapping, key, verify) || !is_current(mapping.bytes, size, verify)) {
        ns_mapping_close(&mapping);
        return false;
    }
    adopt(scenes, mapping);
    return true;
}
