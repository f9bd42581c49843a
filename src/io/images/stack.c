#include "io/images/stack.h"

#include <string.h>

#include "core/memory.h"

bool ns_is_stack(const char *path)
{
    size_t length = strlen(path), ending = strlen(NS_STACK_ENDING);
    return length >= ending && strcasecmp(path + length - ending, NS_STACK_ENDING) == 0;
}

static ns_image sizes_of(const ns_npy *npy)
{
    const int64_t *sizes = npy->shape.sizes;
    return (ns_image){(int)sizes[2], (int)sizes[1], npy->shape.rank == 4 ? (int)sizes[3] : 1,
                      .orientation = 1};
}

ns_status ns_stack_open(ns_npy *npy, ns_image *image, const char *path, ns_error *err)
{
    *image = (ns_image){0};
    NS_TRY(ns_npy_open(npy, path, err));
    const int64_t *sizes = npy->shape.sizes;
    if (npy->kind != 'u' || npy->element_bytes > 2)
        return ns_fail(err, NS_BAD_INPUT, "%s: expected pixels of type uint8 or uint16", path);
    if (npy->shape.rank < 3 || npy->columns < 1 ||
        (npy->shape.rank == 4 && sizes[3] != 1 && sizes[3] != 3))
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: expected the shape [pictures, height, width], or with a last axis of 1 "
                       "or 3 channels",
                       path);
    if (sizes[1] * sizes[2] > NS_MAX_PIXELS)
        return ns_fail(err, NS_BAD_INPUT, "%s: its pictures have " NS_TOO_MANY_PIXELS, path);
    *image = sizes_of(npy);
    return NS_OK;
}

ns_status ns_stack_read(const ns_npy *npy, int64_t row, ns_image *image, ns_error *err)
{
    *image = sizes_of(npy);
    float *samples = ns_alloc(npy->columns, sizeof *samples); /* exact for 16 bits */
    ns_status status = ns_npy_read(npy, row, 1, samples, err);
    if (status == NS_OK) {
        bool deep = npy->element_bytes == 2;
        void *pixels = image->pixels = ns_alloc(npy->columns, (size_t)npy->element_bytes);
        for (int64_t at = 0; at < npy->columns; at++) {
            if (deep)
                ((uint16_t *)pixels)[at] = (uint16_t)samples[at];
            else
                image->pixels[at] = (uint8_t)samples[at];
        }
        ns_image_take_samples(image, false, deep);
    }
    free(samples);
    return status;
}
