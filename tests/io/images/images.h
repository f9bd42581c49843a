/* What the tests of the image formats share. */
#ifndef NS_TESTS_IO_IMAGES_IMAGES_H
#define NS_TESTS_IO_IMAGES_IMAGES_H

#include "core/file.h"
#include "io/images/image.h"
#include "io/images/image_file.h"
#include "tests/support/image_files.h"

/* Its header alone must give the same sizes. The pixels last until the test ends. */
static inline ns_image read_image(const char *path)
{
    ns_image image, header;
    ns_error err;
    ASSERT_OK(ns_image_read(&header, path, true, &err));
    ASSERT_OK(ns_image_read(&image, path, false, &err));
    CU_ASSERT(header.width == image.width && header.height == image.height &&
              header.channels == image.channels && !header.pixels);
    size_t size = (size_t)image.width * image.height * image.channels;
    uint8_t *kept = memcpy(HOST(uint8_t, size), image.pixels, size);
    if (image.deep)
        image.deep = memcpy(HOST(uint16_t, size), image.deep, 2 * size);
    free(image.pixels);
    image.pixels = kept;
    return image;
}

#define BYTES(...) ((uint8_t[]){__VA_ARGS__})
#define HAS_PIXELS(image, ...) has_pixels(image, BYTES(__VA_ARGS__), sizeof BYTES(__VA_ARGS__))

static inline bool has_pixels(ns_image image, const uint8_t *expected, size_t size)
{
    return (size_t)image.width * image.height * image.channels == size &&
           memcmp(image.pixels, expected, size) == 0;
}

#define WORDS(...) ((uint16_t[]){__VA_ARGS__})
#define HAS_DEEP(image, ...) has_deep(image, WORDS(__VA_ARGS__), sizeof WORDS(__VA_ARGS__) / 2)

static inline bool has_deep(ns_image image, const uint16_t *expected, size_t count)
{
    bool same = image.deep && (size_t)image.width * image.height * image.channels == count;
    for (size_t at = 0; same && at < count; at++)
        same = image.deep[at] == expected[at] && image.pixels[at] == expected[at] >> 8;
    return same;
}

/* They last until the test ends. */
static inline uint8_t *bytes_of(const char *path, size_t *size)
{
    char *bytes;
    ns_error err;
    ASSERT_OK(ns_read_file(path, 1 << 20, &bytes, size, &err));
    uint8_t *kept = memcpy(HOST(uint8_t, *size), bytes, *size);
    free(bytes);
    return kept;
}

static inline uint8_t *noise_bytes(int count)
{
    uint8_t *bytes = HOST(uint8_t, count);
    for (int at = 0; at < count; at++)
        bytes[at] = (uint8_t)test_between(0, 255);
    return bytes;
}

static inline bool is_refused(const char *path, bool header_only, const char *words)
{
    ns_image image;
    ns_error err;
    ns_status status = ns_image_read(&image, path, header_only, &err);
    free(image.pixels);
    return test_refused(status, &err, words);
}

static inline bool no_cut_is_read(const char *path)
{
    size_t size;
    const uint8_t *bytes = bytes_of(path, &size);
    bool refused = true;
    for (size_t kept = 12; kept < size; kept += 1 + (size - kept) / 20)
        refused &= is_refused(test_file("cut", bytes, kept), false, "the file ends early");
    return refused;
}

#endif
