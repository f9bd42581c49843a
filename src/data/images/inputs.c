#include "data/images/inputs.h"

#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "data/manifest/image_inspection.h"
#include "data/manifest/manifest.h"
#include "data/manifest/voc_folder.h"
#include "io/folder_walk.h"
#include "logic/labels.h"

#define CHUNK_PICTURES 4096
#define CHUNK_BYTES 64000000
#define MOST_OBJECTS 100000000

/* An example of a manifest, or a lone picture. */
typedef struct {
    int32_t manifest; /* or NS_UNKNOWN */
    int32_t example;  /* in the manifest; or else the picture */
    int32_t image;    /* a lone picture's path, among the catalogue's cells */
} entry;

struct ns_inputs {
    const ns_knowledge *knowledge;
    ns_catalogue catalogue;
    ns_text_list paths;
    ns_manifest *manifests; /* [paths] */
    entry *entries;
    int32_t count, done;
    bool skips, sorted_out; /* bad pictures */
    ns_picture_reader reader;
    ns_input_chunk chunk;
};

static ns_status add_entry(ns_inputs *in, entry added, ns_error *err)
{
    if (in->count == MOST_OBJECTS)
        return ns_fail(err, NS_BAD_INPUT, "more than the limit of %d inputs", MOST_OBJECTS);
    NS_GROW(in->entries, in->count);
    in->entries[in->count++] = added;
    return NS_OK;
}

static ns_status add_manifest(ns_inputs *in, const char *path, ns_error *err)
{
    NS_GROW(in->manifests, in->paths.count);
    int number = ns_text_list_add(&in->paths, path);
    ns_manifest *manifest = &in->manifests[number];
    *manifest = (ns_manifest){
        .path = in->paths.texts[number], .knowledge = in->knowledge, .catalogue = &in->catalogue};
    NS_TRY(ns_has_ending(path, ".xml") ? ns_voc_input_read(manifest, err)
                                       : ns_manifest_read(manifest, manifest->path, in->knowledge,
                                                          &in->catalogue, NULL, err));
    for (int32_t example = 0; example < manifest->examples; example++)
        NS_TRY(add_entry(in, (entry){number, example, NS_UNKNOWN}, err));
    return NS_OK;
}

static ns_status add_file(void *inputs, const char *path, ns_error *err)
{
    ns_inputs *in = inputs;
    ns_pictures held = {.count = 1};
    /* A file that fails here is listed with the other bad ones. */
    if (ns_has_ending(path, ".npy") &&
        (ns_picture_file_stat(path, &(struct stat){0}, err) != NS_OK ||
         ns_picture_file_shape(path, &held, err) != NS_OK))
        held.count = 1;
    if (held.count > MOST_OBJECTS)
        return ns_fail(err, NS_BAD_INPUT, "%s: more than the limit of %d inputs", path,
                       MOST_OBJECTS);
    ns_cutout cutout = {.file = ns_catalogue_file(&in->catalogue, path)};
    int32_t image = ns_text_number(&in->catalogue.cells, path);
    for (int32_t row = 0; row < held.count; row++) {
        cutout.row = held.count == 1 ? NS_UNKNOWN : row;
        int32_t picture = ns_catalogue_add(&in->catalogue, cutout, (ns_mention){0});
        NS_TRY(add_entry(in, (entry){NS_UNKNOWN, picture, image}, err));
    }
    return NS_OK;
}

static ns_status add_path(ns_inputs *in, const char *path, ns_error *err)
{
    int32_t before = in->count;
    bool vectors = in->reader.shape.features;
    struct stat info;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
        NS_TRY(ns_walk_folder(path, vectors ? ".npy" : NS_ALL_PICTURES, add_file, in, err));
    else if (ns_has_ending(path, ".csv .tsv .txt .xml"))
        NS_TRY(add_manifest(in, path, err));
    else
        NS_TRY(add_file(in, path, err));
    if (in->count == before)
        return ns_fail(err, NS_BAD_INPUT, "%s: holds nothing to read (%s)", path,
                       vectors ? ".npy" : NS_PICTURE_FORMATS);
    return NS_OK;
}

static int size_of(const ns_inputs *in, const entry *e)
{
    return e->manifest == NS_UNKNOWN ? 1
                                     : ns_manifest_size(&in->manifests[e->manifest], e->example);
}

static ns_object object_of(const ns_inputs *in, const entry *e, int object)
{
    return e->manifest == NS_UNKNOWN
               ? (ns_object){.picture = e->example, .image = e->image}
               : *ns_manifest_object(&in->manifests[e->manifest], e->example, object);
}

static void drop_bad_entries(ns_inputs *in, const ns_picture_facts *facts)
{
    int32_t kept = in->done;
    for (const entry *e = in->entries + in->done; e < in->entries + in->count; e++) {
        bool sound = true;
        for (int object = 0; object < size_of(in, e); object++)
            sound &= facts[object_of(in, e, object).picture].is_sound != 0;
        if (sound)
            in->entries[kept++] = *e;
    }
    ns_log("left out %s for bad pictures", ns_plural(in->count - kept, "example").text);
    in->count = kept;
}

/* At the first sign of a bad picture all are decoded, so that one message has them all. */
static ns_status sort_out_bad_pictures(ns_inputs *in, ns_error *err)
{
    int32_t count, all = in->catalogue.cutouts.count;
    int32_t *pictures = ns_order_by_file(&in->catalogue, NULL, 0, all, &count);
    ns_picture_facts *found = NS_NEW(ns_picture_facts, all), *facts = NS_NEW(ns_picture_facts, all);
    ns_picture_reader_inspect(&in->reader, pictures, count, found);
    for (int32_t at = 0; at < count; at++)
        facts[pictures[at]] = found[at];
    ns_status status = ns_report_bad_pictures(&in->reader, facts, in->skips, err);
    if (status == NS_OK)
        drop_bad_entries(in, facts);
    in->sorted_out = true;
    free(facts);
    free(found);
    free(pictures);
    return status;
}

static ns_status check_files(ns_inputs *in, ns_error *err)
{
    for (int32_t file = 0; file < in->catalogue.files.keys.count; file++) {
        const char *path = ns_numbered_text(&in->catalogue.files, file);
        if (ns_picture_file_stat(path, &(struct stat){0}, err) != NS_OK ||
            ns_picture_name_kind(path) == NS_OTHER_PICTURE)
            return sort_out_bad_pictures(in, err);
    }
    return NS_OK;
}

ns_status ns_inputs_open(ns_inputs **inputs, const char *const *paths, int count,
                         const ns_knowledge *knowledge, const ns_input_settings *settings,
                         ns_error *err)
{
    const ns_pictures *shape = &settings->shape;
    ns_inputs *in = NS_NEW(ns_inputs, 1);
    in->knowledge = knowledge;
    in->skips = settings->skips_bad_pictures;
    in->reader = (ns_picture_reader){
        .catalogue = &in->catalogue,
        .shape = {0, shape->height, shape->width, shape->channels, .features = shape->features},
        .levels = settings->levels,
        .threads = NS_MAX(1, settings->threads)};
    ns_status status = NS_OK;
    if (!shape->features && shape->channels != 1 && shape->channels != 3)
        status =
            ns_fail(err, NS_BAD_INPUT, "the model takes %d channels, but picture files give 1 or 3",
                    shape->channels);
    for (int i = 0; status == NS_OK && i < count; i++)
        status = add_path(in, paths[i], err);
    if (status == NS_OK)
        status = check_files(in, err);
    *inputs = status == NS_OK ? in : NULL;
    if (status != NS_OK)
        ns_inputs_free(in);
    return status;
}

static void free_chunk(ns_input_chunk *chunk)
{
    for (int64_t picture = 0; picture < chunk->pictures.count; picture++)
        free(chunk->origins[picture].image);
    free(chunk->origins);
    free(chunk->ids);
    free(chunk->objects);
    free(chunk->picture_of);
    free(chunk->label_cells);
    ns_pictures_free(&chunk->pictures);
    *chunk = (ns_input_chunk){0};
}

static void take_example(ns_inputs *in, const entry *e, int32_t *pictures)
{
    ns_input_chunk *chunk = &in->chunk;
    const ns_manifest *m = e->manifest == NS_UNKNOWN ? NULL : &in->manifests[e->manifest];
    int most = in->knowledge->vocabulary.objects, columns = ns_label_columns(in->knowledge);
    int64_t at = chunk->examples++;
    chunk->ids[at] =
        m ? ns_manifest_id(m, e->example) : ns_numbered_text(&in->catalogue.cells, e->image);
    chunk->objects[at] = size_of(in, e);
    for (int column = 0; column < columns; column++)
        chunk->label_cells[at * columns + column] =
            m ? ns_manifest_label_cell(m, e->example, column, &(int32_t){0}) : "";
    for (int object = 0; object < most; object++)
        chunk->picture_of[at * most + object] = NS_PADDING;
    for (int object = 0; object < chunk->objects[at]; object++) {
        ns_object shown = object_of(in, e, object);
        int64_t number = chunk->pictures.count++;
        chunk->picture_of[at * most + object] = (int32_t)number;
        chunk->origins[number] = ns_catalogue_origin(&in->catalogue, shown.picture, shown.image);
        pictures[number] = shown.picture;
    }
}

ns_status ns_inputs_next(ns_inputs *in, ns_input_chunk *chunk, ns_error *err)
{
    free_chunk(&in->chunk);
    size_t bytes = ns_picture_bytes(&in->reader.shape);
    int32_t room = (int32_t)NS_MIN(CHUNK_PICTURES, CHUNK_BYTES / bytes), examples = 0, count = 0;
    for (const entry *e = in->entries + in->done; e < in->entries + in->count; e++, examples++) {
        if (examples > 0 && count + size_of(in, e) > room)
            break;
        count += size_of(in, e);
    }
    in->chunk = (ns_input_chunk){
        .ids = NS_NEW(const char *, examples),
        .objects = NS_NEW(int32_t, examples),
        .picture_of = NS_NEW(int32_t, (int64_t)examples * in->knowledge->vocabulary.objects),
        .label_cells = NS_NEW(const char *, (int64_t)examples *ns_label_columns(in->knowledge)),
        .pictures = in->reader.shape,
        .origins = NS_NEW(ns_picture_origin, count)};
    in->chunk.pictures.pixels = ns_alloc(count, bytes);
    int32_t *pictures = NS_NEW(int32_t, count);
    for (int32_t i = 0; i < examples; i++)
        take_example(in, &in->entries[in->done++], pictures);
    ns_picture_fault fault = {.picture = NS_NO_FAULT};
    ns_picture_reader_read(&in->reader, pictures, count, in->chunk.pictures.pixels, &fault);
    free(pictures);
    *chunk = in->chunk;
    if (fault.picture == NS_NO_FAULT)
        return NS_OK;
    *err = fault.error;
    if (in->sorted_out)
        return NS_BAD_INPUT;
    in->done -= examples;
    NS_TRY(sort_out_bad_pictures(in, err));
    return ns_inputs_next(in, chunk, err);
}

void ns_inputs_free(ns_inputs *inputs)
{
    if (!inputs)
        return;
    free_chunk(&inputs->chunk);
    ns_picture_reader_close(&inputs->reader);
    for (int i = 0; i < inputs->paths.count; i++)
        ns_manifest_free(&inputs->manifests[i]);
    free(inputs->manifests);
    free(inputs->entries);
    ns_text_list_free(&inputs->paths);
    ns_catalogue_free(&inputs->catalogue);
    free(inputs);
}
