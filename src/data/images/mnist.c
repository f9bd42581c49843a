#include "data/images/mnist.h"

#include <inttypes.h>

#include "core/file.h"
#include "core/memory.h"
#include "io/idx.h"

#define MAX_IMAGE (1 << 24)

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

static ns_status read_images(ns_classed_images *set, ns_error *err)
{
    ns_idx idx;
    NS_TRY(ns_idx_read(&idx, set->images_path, err));
    set->images.pixels = idx.bytes;
    if (idx.rank < 3)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: %d-dimensional, but pictures need 3 dimensions, or 4 with channels; "
                       "is it a label file?",
                       set->images_path, idx.rank);
    if (idx.sizes[1] * idx.sizes[2] * idx.sizes[3] > MAX_IMAGE)
        return ns_fail(err, NS_BAD_INPUT, "%s: a picture has more than %d values", set->images_path,
                       MAX_IMAGE);
    set->images = (ns_image_set){idx.sizes[0], (int)idx.sizes[1], (int)idx.sizes[2],
                                 (int)idx.sizes[3], .pixels = idx.bytes};
    return NS_OK;
}

static ns_status read_classes(ns_classed_images *set, ns_error *err)
{
    ns_idx idx;
    NS_TRY(ns_idx_read(&idx, set->classes_path, err));
    set->classes = idx.bytes;
    if (idx.sizes[1] * idx.sizes[2] * idx.sizes[3] != 1)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: %d-dimensional, but labels need 1 dimension; is it a picture file?",
                       set->classes_path, idx.rank);
    if (idx.sizes[0] != set->images.count)
        return ns_fail(err, NS_BAD_INPUT, "%s: %" PRId64 " labels, but %s has %" PRId64 " pictures",
                       set->classes_path, idx.sizes[0], set->images_path, set->images.count);
    return NS_OK;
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
