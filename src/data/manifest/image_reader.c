#include "data/manifest/image_reader.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#include "core/file.h"
#include "core/memory.h"
#include "core/text.h"
#include "data/cache.h"
#include "data/content.h"
#include "io/images/image_file.h"
#include "io/images/resize.h"
#include "io/images/stack.h"

/* Annotation tools and detectors overshoot a little: by so many pixels, or this share of a side. */
#define OVERSHOOT_PIXELS 2
#define OVERSHOOT_SHARE 0.02

int ns_default_threads(void)
{
#ifdef _OPENMP
    return omp_get_max_threads();
#else
    return 1;
#endif
}

/* Keeps the earlier of the two faults. Threads may share one. */
static void note_fault(ns_image_fault *fault, const ns_image_index *image_index, int32_t image,
                       ns_error *cause)
{
    ns_image_index_blame(image_index, image, cause);
#pragma omp critical(image_fault)
    if (image < fault->image)
        *fault = (ns_image_fault){image, *cause};
}

/* A file of one dimension becomes a matrix of one row. */
static ns_status open_vectors(ns_npy *npy, const char *path, ns_error *err)
{
    NS_TRY(ns_npy_open(npy, path, err));
    if (npy->shape.rank == 1) {
        npy->columns = npy->rows;
        npy->rows = 1;
    }
    if (npy->columns < 1 || npy->columns > NS_MAX_VECTOR_LENGTH)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: its vectors have %" PRId64 " numbers; the limit is 1 to %d", path,
                       npy->columns, NS_MAX_VECTOR_LENGTH);
    return NS_OK;
}

static void close_source(ns_image_source *source)
{
    free(source->image.pixels);
    ns_npy_close(&source->npy);
    *source = (ns_image_source){0};
}

static bool holds_vectors(const char *path)
{
    return ns_has_ending(path, ".npy") && !ns_is_stack(path);
}

ns_status ns_image_file_shape(const char *path, ns_image_set *shape, ns_error *err)
{
    ns_image_source source = {0};
    const ns_image *image = &source.image;
    bool features = holds_vectors(path), stack = ns_is_stack(path);
    ns_status status = features ? open_vectors(&source.npy, path, err)
                       : stack  ? ns_stack_open(&source.npy, &source.image, path, err)
                                : ns_image_read(&source.image, path, true, err);
    *shape = features
                 ? (ns_image_set){source.npy.rows, 1, 1, (int)source.npy.columns, .features = true}
                 : (ns_image_set){stack ? source.npy.rows : 1, image->height, image->width,
                                  image->channels, .features = false};
    close_source(&source);
    return status;
}

static ns_status apply_levels(const ns_image_reader *reader, ns_image_source *source,
                              const char *path, ns_error *err)
{
    if (reader->levels.white == 0)
        source->range = ns_image_range(&source->image);
    ns_image_apply_levels(&source->image, reader->levels);
    return reader->shape.channels == 0 ? NS_OK : ns_check_high_bits(source->range, path, err);
}

static ns_status open_source(const ns_image_reader *reader, ns_image_source *source,
                             const char *path, ns_error *err)
{
    const ns_image_set *shape = &reader->shape;
    bool vectors = holds_vectors(path), any_shape = shape->channels == 0;
    NS_TRY(ns_source_stat(path, &(struct stat){0}, err));
    if (!any_shape && vectors != shape->features)
        return ns_fail(
            err, NS_BAD_INPUT, "%s: expected %s, like the first training picture%s", path,
            shape->features ? "a .npy file of feature vectors" : "a " NS_IMAGE_FORMATS " file",
            vectors ? "; the name of a stack of pictures ends in " NS_STACK_ENDING : "");
    source->range = (ns_sample_range){.most = -1};
    source->is_stack = ns_is_stack(path);
    if (source->is_stack)
        return ns_stack_open(&source->npy, &source->image, path, err);
    if (!vectors) {
        NS_TRY(ns_image_read(&source->image, path, false, err));
        return apply_levels(reader, source, path, err);
    }
    NS_TRY(open_vectors(&source->npy, path, err));
    if (!any_shape && source->npy.columns != shape->channels)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: its vectors have %" PRId64 " numbers, but the first in training has %d",
                       path, source->npy.columns, shape->channels);
    return NS_OK;
}

/* The source may hold the file already. */
static ns_status turn_to(const ns_image_reader *reader, ns_image_source *source, int32_t file,
                         ns_error *err)
{
    if (source->file == file && (source->image.pixels || source->npy.file))
        return NS_OK;
    close_source(source);
    ns_status status =
        open_source(reader, source, ns_numbered_text(&reader->image_index->files, file), err);
    if (status != NS_OK)
        close_source(source);
    source->file = file;
    source->has_failed = status != NS_OK;
    return status;
}

/* A file of one row needs no number. */
static ns_status find_row(const ns_npy *npy, const char *contents, int32_t *row, ns_error *err)
{
    if (*row == NS_UNKNOWN && npy->rows != 1)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: holds %" PRId64 " %s; say which in a column called row, from 0",
                       npy->path, npy->rows, contents);
    *row = NS_MAX(*row, 0);
    if (*row >= npy->rows)
        return ns_fail(err, NS_BAD_INPUT, "%s: has no row %d; it has %s, counted from 0", npy->path,
                       *row, ns_plural(npy->rows, "row").text);
    return NS_OK;
}

/* Leaves the region's picture in source->image, unless the file holds vectors. */
static ns_status turn_to_region(const ns_image_reader *reader, ns_image_source *source,
                                ns_image_region region, ns_error *err)
{
    NS_TRY(turn_to(reader, source, region.file, err));
    if (!source->is_stack)
        return NS_OK;
    NS_TRY(find_row(&source->npy, "pictures", &region.row, err));
    free(source->image.pixels);
    NS_TRY(ns_stack_read(&source->npy, region.row, &source->image, err));
    return apply_levels(reader, source, source->npy.path, err);
}

static ns_status cut_vector(const ns_npy *npy, int32_t row, float *vector, ns_error *err)
{
    NS_TRY(find_row(npy, "vectors", &row, err));
    NS_TRY(ns_npy_read(npy, row, 1, vector, err));
    for (int64_t at = 0; at < npy->columns; at++) {
        if (!isfinite(vector[at]))
            return ns_fail(err, NS_BAD_INPUT,
                           "%s: number %" PRId64 " of vector %d is not finite as a float32",
                           npy->path, at, row);
    }
    return NS_OK;
}

static ns_status fit_box(const ns_image *image, const char *path, const int32_t given[4],
                         int32_t box[4], ns_error *err)
{
    memcpy(box, (int32_t[]){0, 0, image->width, image->height}, 4 * sizeof *box);
    for (int axis = 0; axis < 2 && given[0] != given[2]; axis++) {
        int32_t side = box[axis + 2], low = given[axis], high = given[axis + 2];
        double slack = NS_MAX(OVERSHOOT_PIXELS, OVERSHOOT_SHARE * side);
        box[axis] = NS_MAX(low, 0);
        box[axis + 2] = NS_MIN(high, side);
        if (low < -slack || high > side + slack || box[axis] >= box[axis + 2])
            return ns_fail(err, NS_BAD_INPUT,
                           "the box %s reaches outside %s, which is %d wide and %d high",
                           ns_list_text(given, 4).text, path, image->width, image->height);
    }
    return NS_OK;
}

static ns_status read_image(const ns_image_reader *reader, ns_image_source *source,
                            ns_image_region region, uint8_t *out, ns_error *err)
{
    const ns_image_set *shape = &reader->shape;
    NS_TRY(turn_to_region(reader, source, region, err));
    if (shape->features)
        return cut_vector(&source->npy, region.row, (float *)out, err);
    int32_t box[4];
    NS_TRY(fit_box(&source->image, ns_numbered_text(&reader->image_index->files, region.file),
                   region.box, box, err));
    ns_image_resize(&source->image, box,
                    &(ns_image){shape->width, shape->height, shape->channels, .pixels = out});
    return NS_OK;
}

static ns_status inspect_vector(ns_image_source *source, int32_t row, ns_image_facts *facts,
                                ns_error *err)
{
    *facts = (ns_image_facts){
        .range = source->range, 1, 1, (int32_t)source->npy.columns, .is_vector = true};
    float *vector = NS_NEW(float, source->npy.columns);
    ns_status status = cut_vector(&source->npy, row, vector, err);
    facts->is_sound = status == NS_OK;
    facts->content =
        facts->is_sound ? ns_vector_content(vector, source->npy.columns) : NS_ANONYMOUS;
    free(vector);
    return status;
}

static ns_status inspect_image(const ns_image_reader *reader, ns_image_source *source,
                               ns_image_region region, ns_image_facts *facts, ns_error *err)
{
    *facts = (ns_image_facts){0};
    ns_status status = turn_to_region(reader, source, region, err);
    if (source->npy.file && !source->is_stack)
        return inspect_vector(source, region.row, facts, err);
    const ns_image *image = &source->image;
    *facts = (ns_image_facts){.range = source->range, image->width, image->height, image->channels};
    NS_TRY(status);
    int32_t box[4];
    NS_TRY(fit_box(image, ns_numbered_text(&reader->image_index->files, region.file), region.box,
                   box, err));
    facts->content = ns_image_content(image, box);
    facts->is_sound = true;
    return NS_OK;
}

/* Has either pixels and a fault to fill, or facts. */
typedef struct {
    const int32_t *images;
    uint8_t *pixels;
    ns_image_fault *fault;
    int32_t known_fault;
    ns_image_facts *facts;
} request;

/* The images from `begin` to `end` all come from one file. */
static void read_run(const ns_image_reader *reader, ns_image_source *source, const request *r,
                     int32_t begin, int32_t end)
{
    ns_error err;
    for (int32_t at = begin; at < end && r->images[at] < r->known_fault; at++) {
        ns_image_region region = ns_image_index_region(reader->image_index, r->images[at]);
        if (!r->fault && source->has_failed && source->file == region.file) {
            r->facts[at] = (ns_image_facts){0};
        } else if (!r->fault) {
            inspect_image(reader, source, region, &r->facts[at], &err);
        } else if (read_image(reader, source, region,
                              r->pixels + (size_t)at * ns_bytes_per_image(&reader->shape),
                              &err) != NS_OK) {
            note_fault(r->fault, reader->image_index, r->images[at], &err);
            return;
        }
    }
}

static void read_runs(ns_image_reader *reader, const request *r, int32_t count)
{
    int32_t *begin = NS_NEW(int32_t, count + 1), runs = 0;
    for (int32_t at = 0, last_file = NS_UNKNOWN; at < count; at++) {
        int32_t file = ns_image_index_region(reader->image_index, r->images[at]).file;
        if (file != last_file)
            begin[runs++] = at;
        last_file = file;
    }
    begin[runs] = count;
    ns_image_source earlier = reader->kept;
#pragma omp parallel for schedule(dynamic) num_threads(reader->threads) if (runs > 1)
    for (int32_t run = 0; run < runs; run++) {
        ns_image_source source = run == 0 ? earlier : (ns_image_source){0};
        read_run(reader, &source, r, begin[run], begin[run + 1]);
        if (run == runs - 1)
            reader->kept = source;
        else
            close_source(&source);
    }
    free(begin);
}

void ns_image_reader_read(ns_image_reader *reader, const int32_t *images, int32_t count,
                          uint8_t *out, ns_image_fault *fault)
{
    read_runs(reader, &(request){images, out, fault, fault->image, NULL}, count);
}

void ns_image_reader_inspect(ns_image_reader *reader, const int32_t *images, int32_t count,
                             ns_image_facts *facts)
{
    read_runs(reader, &(request){images, .known_fault = NS_NO_FAULT, .facts = facts}, count);
}

void ns_image_reader_explain(ns_image_reader *reader, int32_t image, ns_error *err)
{
    ns_image_region region = ns_image_index_region(reader->image_index, image);
    if (inspect_image(reader, &reader->kept, region, &(ns_image_facts){0}, err) == NS_OK)
        ns_error_set(err, "%s: could not be read at first, or not on every rank",
                     ns_numbered_text(&reader->image_index->files, region.file));
    ns_image_index_blame(reader->image_index, image, err);
}

void ns_image_reader_close(ns_image_reader *reader)
{
    close_source(&reader->kept);
}
