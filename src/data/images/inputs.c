#include "data/images/inputs.h"

#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "data/cache.h"
#include "data/manifest/image_inspection.h"
#include "data/manifest/manifest.h"
#include "data/manifest/voc_folder.h"
#include "io/folder_walk.h"
#include "io/images/image_file.h"
#include "logic/labels.h"

#define CHUNK_IMAGES 4096
#define CHUNK_BYTES 64000000
#define MAX_OBJECTS 100000000

/* An example of a manifest, or a lone image. */
typedef struct {
    int32_t manifest; /* or NS_UNKNOWN */
    int32_t example;  /* in the manifest; or else the image */
    int32_t cell;     /* a lone image's path, among the image index's cells */
} entry;

struct ns_inputs {
    const ns_knowledge *knowledge;
    ns_image_index image_index;
    ns_text_list paths;
    ns_manifest *manifests; /* [paths] */
    entry *entries;
    int32_t count, done;
    bool has_rows;
    bool skips, sorted_out; /* bad images */
    ns_image_reader reader;
    ns_input_chunk chunk;
};

static ns_status add_entry(ns_inputs *in, entry added, ns_error *err)
{
    if (in->count == MAX_OBJECTS)
        return ns_fail(err, NS_BAD_INPUT, "more than the limit of %d inputs", MAX_OBJECTS);
    NS_GROW(in->entries, in->count);
    in->entries[in->count++] = added;
    return NS_OK;
}

static ns_status add_manifest(ns_inputs *in, const char *path, ns_error *err)
{
    NS_GROW(in->manifests, in->paths.count);
    int number = ns_text_list_add(&in->paths, path);
    ns_manifest *manifest = &in->manifests[number];
    *manifest = (ns_manifest){.path = in->paths.texts[number],
                              .knowledge = in->knowledge,
                              .image_index = &in->image_index};
    NS_TRY(ns_has_ending(path, ".xml") ? ns_voc_input_read(manifest, err)
                                       : ns_manifest_read(manifest, manifest->path, in->knowledge,
                                                          &in->image_index, NULL, err));
    for (int32_t example = 0; example < manifest->examples; example++)
        NS_TRY(add_entry(in, (entry){number, example, NS_UNKNOWN}, err));
    return NS_OK;
}

static ns_status add_file(void *inputs, const char *path, ns_error *err)
{
    ns_inputs *in = inputs;
    ns_image_set held = {.count = 1};
    /* A file that fails here is listed with the other bad ones. */
    if (ns_has_ending(path, ".npy") && (ns_source_stat(path, &(struct stat){0}, err) != NS_OK ||
                                        ns_image_file_shape(path, &held, err) != NS_OK))
        held.count = 1;
    if (held.count > MAX_OBJECTS)
        return ns_fail(err, NS_BAD_INPUT, "%s: more than the limit of %d inputs", path,
                       MAX_OBJECTS);
    ns_image_region region = {.file = ns_image_index_file(&in->image_index, path)};
    int32_t cell = ns_text_number(&in->image_index.cells, path);
    for (int32_t row = 0; row < held.count; row++) {
        region.row = held.count == 1 ? NS_UNKNOWN : row;
        int32_t image = ns_image_index_add(&in->image_index, region, (ns_source_row){0});
        NS_TRY(add_entry(in, (entry){NS_UNKNOWN, image, cell}, err));
    }
    return NS_OK;
}

static ns_status add_path(ns_inputs *in, const char *path, ns_error *err)
{
    int32_t before = in->count;
    bool vectors = in->reader.shape.features;
    struct stat info;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
        NS_TRY(ns_walk_folder(path, vectors ? ".npy" : NS_ALL_IMAGES, add_file, in, err));
    else if (ns_has_ending(path, ".csv .tsv .txt .xml"))
        NS_TRY(add_manifest(in, path, err));
    else
        NS_TRY(add_file(in, path, err));
    if (in->count == before)
        return ns_fail(err, NS_BAD_INPUT, "%s: holds nothing to read (%s)", path,
                       vectors ? ".npy" : NS_IMAGE_FORMATS);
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
               ? (ns_object){.image = e->example, .cell = e->cell}
               : *ns_manifest_object(&in->manifests[e->manifest], e->example, object);
}

static void drop_bad_entries(ns_inputs *in, const ns_image_facts *facts)
{
    int32_t kept = in->done;
    for (const entry *e = in->entries + in->done; e < in->entries + in->count; e++) {
        bool sound = true;
        for (int object = 0; object < size_of(in, e); object++)
            sound &= facts[object_of(in, e, object).image].is_sound != 0;
        if (sound)
            in->entries[kept++] = *e;
    }
    ns_log("left out %s for bad pictures", ns_plural(in->count - kept, "example").text);
    in->count = kept;
}

/* At the first sign of a bad image all are decoded, so that one message has them all. */
static ns_status sort_out_bad_images(ns_inputs *in, ns_error *err)
{
    int32_t count, all = in->image_index.regions.count;
    int32_t *images = ns_order_by_file(&in->image_index, NULL, 0, all, &count);
    ns_image_facts *found = NS_NEW(ns_image_facts, all), *facts = NS_NEW(ns_image_facts, all);
    ns_image_reader_inspect(&in->reader, images, count, found);
    for (int32_t at = 0; at < count; at++)
        facts[images[at]] = found[at];
    ns_status status = ns_report_bad_images(&in->reader, facts, in->skips, err);
    if (status == NS_OK)
        drop_bad_entries(in, facts);
    in->sorted_out = true;
    free(facts);
    free(found);
    free(images);
    return status;
}

static ns_status check_files(ns_inputs *in, ns_error *err)
{
    for (int32_t file = 0; file < in->image_index.files.keys.count; file++) {
        const char *path = ns_numbered_text(&in->image_index.files, file);
        if (ns_source_stat(path, &(struct stat){0}, err) != NS_OK ||
            ns_image_name_kind(path) == NS_OTHER_IMAGE)
            return sort_out_bad_images(in, err);
    }
    return NS_OK;
}

ns_status ns_inputs_open(ns_inputs **inputs, const char *const *paths, int count,
                         const ns_knowledge *knowledge, const ns_input_settings *settings,
                         ns_error *err)
{
    const ns_image_set *shape = &settings->shape;
    ns_inputs *in = NS_NEW(ns_inputs, 1);
    in->knowledge = knowledge;
    in->skips = settings->skips_bad_images;
    in->reader = (ns_image_reader){
        .image_index = &in->image_index,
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
    for (int32_t image = 0; image < in->image_index.regions.count; image++)
        in->has_rows |= ns_image_index_region(&in->image_index, image).row != NS_UNKNOWN;
    *inputs = status == NS_OK ? in : NULL;
    if (status != NS_OK)
        ns_inputs_free(in);
    return status;
}

static void free_chunk(ns_input_chunk *chunk)
{
    for (int64_t image = 0; image < chunk->images.count; image++)
        free(chunk->origins[image].image);
    free(chunk->origins);
    free(chunk->ids);
    free(chunk->objects);
    free(chunk->image_of);
    free(chunk->label_cells);
    ns_image_set_free(&chunk->images);
    *chunk = (ns_input_chunk){0};
}

static void take_example(ns_inputs *in, const entry *e, int32_t *images)
{
    ns_input_chunk *chunk = &in->chunk;
    const ns_manifest *m = e->manifest == NS_UNKNOWN ? NULL : &in->manifests[e->manifest];
    int most = in->knowledge->vocabulary.objects, columns = ns_label_columns(in->knowledge);
    int64_t at = chunk->examples++;
    chunk->ids[at] =
        m ? ns_manifest_id(m, e->example) : ns_numbered_text(&in->image_index.cells, e->cell);
    chunk->objects[at] = size_of(in, e);
    for (int column = 0; column < columns; column++)
        chunk->label_cells[at * columns + column] =
            m ? ns_manifest_label_cell(m, e->example, column, &(int32_t){0}) : "";
    for (int object = 0; object < most; object++)
        chunk->image_of[at * most + object] = NS_PADDING;
    for (int object = 0; object < chunk->objects[at]; object++) {
        ns_object shown = object_of(in, e, object);
        int64_t number = chunk->images.count++;
        chunk->image_of[at * most + object] = (int32_t)number;
        chunk->origins[number] = ns_image_index_origin(&in->image_index, shown.image, shown.cell);
        images[number] = shown.image;
    }
}

int32_t ns_images_per_chunk(const ns_image_set *shape)
{
    return (int32_t)NS_MIN(CHUNK_IMAGES, CHUNK_BYTES / ns_bytes_per_image(shape));
}

ns_status ns_inputs_next(ns_inputs *in, ns_input_chunk *chunk, ns_error *err)
{
    free_chunk(&in->chunk);
    size_t bytes = ns_bytes_per_image(&in->reader.shape);
    int32_t room = ns_images_per_chunk(&in->reader.shape), examples = 0, count = 0;
    for (const entry *e = in->entries + in->done; e < in->entries + in->count; e++, examples++) {
        if (examples > 0 && count + size_of(in, e) > room)
            break;
        count += size_of(in, e);
    }
    in->chunk = (ns_input_chunk){
        .ids = NS_NEW(const char *, examples),
        .objects = NS_NEW(int32_t, examples),
        .image_of = NS_NEW(int32_t, (int64_t)examples * in->knowledge->vocabulary.objects),
        .label_cells = NS_NEW(const char *, (int64_t)examples *ns_label_columns(in->knowledge)),
        .images = in->reader.shape,
        .origins = NS_NEW(ns_image_origin, count),
        .has_rows = in->has_rows};
    in->chunk.images.pixels = ns_alloc(count, bytes);
    int32_t *images = NS_NEW(int32_t, count);
    for (int32_t i = 0; i < examples; i++)
        take_example(in, &in->entries[in->done++], images);
    ns_image_fault fault = {.image = NS_NO_FAULT};
    ns_image_reader_read(&in->reader, images, count, in->chunk.images.pixels, &fault);
    free(images);
    *chunk = in->chunk;
    if (fault.image == NS_NO_FAULT)
        return NS_OK;
    *err = fault.error;
    if (in->sorted_out)
        return NS_BAD_INPUT;
    in->done -= examples;
    NS_TRY(sort_out_bad_images(in, err));
    return ns_inputs_next(in, chunk, err);
}

void ns_inputs_free(ns_inputs *inputs)
{
    if (!inputs)
        return;
    free_chunk(&inputs->chunk);
    ns_image_reader_close(&inputs->reader);
    for (int i = 0; i < inputs->paths.count; i++)
        ns_manifest_free(&inputs->manifests[i]);
    free(inputs->manifests);
    free(inputs->entries);
    ns_text_list_free(&inputs->paths);
    ns_image_index_free(&inputs->image_index);
    free(inputs);
}
