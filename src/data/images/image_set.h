/* Images of one shape, or feature vectors. A small set is in each rank's memory. A large one is in
 * a file that a host's ranks share, from which each reads only what it is working on. */
#ifndef NS_DATA_IMAGES_IMAGE_SET_H
#define NS_DATA_IMAGES_IMAGE_SET_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    int64_t count;
    int height, width, channels;
    uint8_t
        *pixels;   /* [count][height][width][channels], floats for features; NULL if in the file */
    bool features; /* vectors in place of images: 1 × 1 × their length */
    FILE *file;    /* begins with the pixels. It is not mapped, or they would count as memory */
    bool has_digest;
    uint64_t digest; /* of a cache entry's pixels, so that nobody has to read them all */
} ns_image_set;

/* The values in one image. */
static inline int ns_values_per_image(const ns_image_set *images)
{
    return images->height * images->width * images->channels;
}

static inline size_t ns_bytes_per_image(const ns_image_set *images)
{
    return (size_t)ns_values_per_image(images) * (images->features ? sizeof(float) : 1);
}

static inline size_t ns_image_set_bytes(const ns_image_set *images)
{
    return (size_t)images->count * ns_bytes_per_image(images);
}

/* So many images of that shape, with no pixels yet. */
static inline ns_image_set ns_images_like(const ns_image_set *like, int64_t count)
{
    return (ns_image_set){count, like->height, like->width, like->channels,
                          .features = like->features};
}

static inline ns_image_set ns_vectors(int64_t count, int columns, float *values)
{
    return (ns_image_set){count, 1, 1, columns, (uint8_t *)values, .features = true};
}

/* Whether such a set is small: 64 MB, or NESY_SET_MEGABYTES. */
bool ns_fits_in_memory(const ns_image_set *shape);

/* Copies images first..first + count − 1, on any thread. A file that has become unreadable is
 * fatal. */
void ns_images_read(const ns_image_set *images, int64_t first, int64_t count, void *out);

/* One image's pixels, which the caller frees. */
uint8_t *ns_pixels_of(const ns_image_set *images, int64_t image);

/* These mix into the key all pixels; one image's; and the digest, or else all pixels. */
uint64_t ns_hash_pixels(uint64_t key, const ns_image_set *images);
uint64_t ns_hash_image(uint64_t key, const ns_image_set *images, int64_t image);
uint64_t ns_image_set_hash(uint64_t key, const ns_image_set *images);

void ns_image_set_free(ns_image_set *images);

#endif
