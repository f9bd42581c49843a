#include "data/images/image_set.h"

#include <errno.h>
#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/random.h"

#define USUAL_MEGABYTES 64

bool ns_fits_in_memory(const ns_image_set *shape)
{
    const char *text = getenv("NESY_SET_MEGABYTES");
    char *end = NULL;
    double megabytes = text && *text ? strtod(text, &end) : USUAL_MEGABYTES;
    if (end && (*end || !(megabytes >= 0)))
        ns_fatal("NESY_SET_MEGABYTES is \"%.40s\"; expected a number from 0 up", text);
    return (double)ns_image_set_bytes(shape) <= megabytes * (1 << 20);
}

static void need_file(bool was_read)
{
    if (!was_read)
        ns_fatal("cannot read the pictures again, from data.cache or TMPDIR: %s", strerror(errno));
}

void ns_images_read(const ns_image_set *images, int64_t first, int64_t count, void *out)
{
    int64_t bytes = (int64_t)ns_bytes_per_image(images);
    if (images->file)
        need_file(ns_read_at(fileno(images->file), out, (size_t)(count * bytes), first * bytes));
    else if (count > 0)
        memcpy(out, images->pixels + first * bytes, (size_t)(count * bytes));
}

uint8_t *ns_pixels_of(const ns_image_set *images, int64_t image)
{
    uint8_t *pixels = ns_resize(NULL, 1, ns_bytes_per_image(images));
    ns_images_read(images, image, 1, pixels);
    return pixels;
}

uint64_t ns_hash_pixels(uint64_t key, const ns_image_set *images)
{
    if (!images->file)
        return ns_hash(key, images->pixels, ns_image_set_bytes(images));
    need_file(ns_hash_file(&key, fileno(images->file), ns_image_set_bytes(images)));
    return key;
}

uint64_t ns_hash_image(uint64_t key, const ns_image_set *images, int64_t image)
{
    uint8_t *pixels = ns_pixels_of(images, image);
    key = ns_hash(key, pixels, ns_bytes_per_image(images));
    free(pixels);
    return key;
}

uint64_t ns_image_set_hash(uint64_t key, const ns_image_set *images)
{
    return images->has_digest ? ns_subkey(key, images->digest) : ns_hash_pixels(key, images);
}

void ns_image_set_free(ns_image_set *images)
{
    if (images->file)
        fclose(images->file);
    free(images->pixels);
    *images = (ns_image_set){0};
}
