#include "data/images/mnist.h"

#include <inttypes.h>

#include "core/file.h"
#include "core/memory.h"
#include "data/content.h"
#include "data/images/set_builder.h"
#include "io/idx.h"

#define MAX_IMAGE (1 << 24)
#define CHUNK_BYTES (4 << 20)

/* Archives spell the name with a dash or a dot before "idx", and may be left gzipped. */
static ns_status find_file(const char *folder, const char *stem, const char *ending, char **path,
                           ns_error *err)
{
    for (int form = 0; form < 4; form++) {
        *path = ns_format("%s/%s%c%s%s", folder, stem, form < 2 ? '-' : '.', ending,
                          form % 2 ? ".gz" : "");
        if (ns_exists(*path))
            return NS_OK;
        free(*path);
    }
    *path = NULL;
    return ns_fail(err, NS_BAD_INPUT, "%s/%s-%s: no such file, with or without .gz", folder, stem,
                   ending);
}

static ns_status open_images(ns_idx *idx, ns_image_set *shape, const char *path, ns_error *err)
{
    NS_TRY(ns_idx_open(idx, path, err));
    if (idx->rank < 3)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: %d-dimensional, but pictures need 3 dimensions, or 4 with channels; "
                       "is it a label file?",
                       path, idx->rank);
    if (idx->sizes[1] * idx->sizes[2] * idx->sizes[3] > MAX_IMAGE)
        return ns_fail(err, NS_BAD_INPUT, "%s: a picture has more than %d values", path, MAX_IMAGE);
    *shape = (ns_image_set){idx->sizes[0], (int)idx->sizes[1], (int)idx->sizes[2],
                            .channels = (int)idx->sizes[3]};
    return NS_OK;
}

/* Sees the images from `first` on. */
typedef void visitor(void *self, int64_t first, const ns_image_set *chunk);

/* A chunk at a time: from memory, or else from the file once more. */
static ns_status visit_images(const ns_classed_images *set, visitor *visit, void *self,
                              ns_error *err)
{
    if (set->images.pixels) {
        visit(self, 0, &set->images);
        return NS_OK;
    }
    ns_idx idx;
    ns_image_set chunk = {0};
    ns_status status = open_images(&idx, &chunk, set->images_path, err);
    int64_t bytes = (int64_t)ns_bytes_per_image(&set->images),
            most = ns_ceil_div(CHUNK_BYTES, bytes);
    if (status == NS_OK &&
        (chunk.count != set->images.count || ns_values_per_image(&chunk) != bytes))
        status =
            ns_fail(err, NS_BAD_INPUT, "%s: changed while it was being read", set->images_path);
    chunk.pixels = ns_alloc(most, (size_t)bytes);
    for (int64_t first = 0; status == NS_OK && first < set->images.count; first += most) {
        chunk.count = NS_MIN(most, set->images.count - first);
        if ((status = ns_idx_read(&idx, chunk.pixels, chunk.count * bytes, err)) == NS_OK)
            visit(self, first, &chunk);
    }
    free(chunk.pixels);
    ns_idx_close(&idx);
    return status;
}

static void add_contents(void *self, int64_t first, const ns_image_set *chunk)
{
    ns_classed_images *set = self;
    uint64_t *contents = ns_image_set_contents(chunk);
    set->contents = ns_resize(set->contents, first + chunk->count, sizeof *contents);
    memcpy(set->contents + first, contents, (size_t)chunk->count * sizeof *contents);
    free(contents);
}

static ns_status read_images(ns_classed_images *set, ns_error *err)
{
    ns_idx idx;
    ns_status status = open_images(&idx, &set->images, set->images_path, err);
    if (status == NS_OK && ns_fits_in_memory(&set->images))
        status = ns_idx_read_all(&idx, &set->images.pixels, err);
    ns_idx_close(&idx);
    NS_TRY(status);
    return visit_images(set, add_contents, set, err);
}

static ns_status read_classes(ns_classed_images *set, ns_error *err)
{
    ns_idx idx;
    ns_status status = ns_idx_open(&idx, set->classes_path, err);
    if (status == NS_OK && idx.sizes[1] * idx.sizes[2] * idx.sizes[3] != 1)
        status = ns_fail(err, NS_BAD_INPUT,
                         "%s: %d-dimensional, but labels need 1 dimension; is it a picture file?",
                         set->classes_path, idx.rank);
    if (status == NS_OK)
        status = ns_idx_read_all(&idx, &set->classes, err);
    ns_idx_close(&idx);
    if (status == NS_OK && idx.sizes[0] != set->images.count)
        return ns_fail(err, NS_BAD_INPUT, "%s: %" PRId64 " labels, but %s has %" PRId64 " pictures",
                       set->classes_path, idx.sizes[0], set->images_path, set->images.count);
    return status;
}

static ns_status read_set(ns_classed_images *set, const char *folder, const char *images_stem,
                          const char *classes_stem, ns_error *err)
{
    NS_TRY(find_file(folder, images_stem, "idx3-ubyte", &set->images_path, err));
    NS_TRY(find_file(folder, classes_stem, "idx1-ubyte", &set->classes_path, err));
    NS_TRY(read_images(set, err));
    return read_classes(set, err);
}

ns_status ns_mnist_read(ns_mnist *mnist, const char *folder, ns_error *err)
{
    *mnist = (ns_mnist){0};
    NS_TRY(read_set(&mnist->train, folder, "train-images", "train-labels", err));
    NS_TRY(read_set(&mnist->test, folder, "t10k-images", "t10k-labels", err));
    const ns_image_set *a = &mnist->train.images, *b = &mnist->test.images;
    if (a->height != b->height || a->width != b->width || a->channels != b->channels)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: pictures are %d x %d x %d, but those of %s are %d x %d x %d",
                       mnist->test.images_path, b->height, b->width, b->channels,
                       mnist->train.images_path, a->height, a->width, a->channels);
    return NS_OK;
}

static void free_set(ns_classed_images *set)
{
    free(set->images.pixels);
    free(set->contents);
    free(set->classes);
    free(set->images_path);
    free(set->classes_path);
}

void ns_mnist_free(ns_mnist *mnist)
{
    free_set(&mnist->train);
    free_set(&mnist->test);
    *mnist = (ns_mnist){0};
}

typedef struct {
    int count;
    ns_set_builder builders[NS_SPLITS];
    int32_t *numbers[NS_SPLITS]; /* [file's images] in the split, from 1; or 0 */
} taking;

static void take_chunk(void *self, int64_t first, const ns_image_set *chunk)
{
    taking *t = self;
    for (int s = 0; s < t->count; s++) {
        for (int64_t i = 0; i < chunk->count; i++) {
            if (t->numbers[s][first + i] > 0)
                ns_set_builder_put(&t->builders[s], t->numbers[s][first + i] - 1, 1,
                                   chunk->pixels + i * ns_bytes_per_image(chunk));
        }
    }
}

ns_status ns_mnist_take(const ns_classed_images *set, ns_split *splits, int count, ns_comm *host,
                        ns_error *err)
{
    taking t = {.count = count};
    bool writes = false;
    for (int s = 0; s < count; s++) {
        t.builders[s] = ns_set_builder_open(host, &splits[s].images);
        writes |= t.builders[s].writes && splits[s].images.count > 0;
        t.numbers[s] = NS_NEW(int32_t, set->images.count);
        for (int32_t image = 0; image < splits[s].images.count; image++)
            t.numbers[s][splits[s].place[image]] = image + 1;
    }
    ns_status status = writes ? visit_images(set, take_chunk, &t, err) : NS_OK;
    for (int s = 0; s < count; s++) {
        splits[s].images = ns_set_builder_finish(&t.builders[s], host);
        free(t.numbers[s]);
    }
    return ns_comm_agree(host, status, err);
}
