/* The one check of the image formats' targets, which differ in their seeds. */
#ifndef NS_TESTS_FUZZ_IMAGE_H
#define NS_TESTS_FUZZ_IMAGE_H

#include "io/images/image_file.h"
#include "io/images/levels.h"
#include "tests/fuzz/fuzz.h"

static inline int fuzz_image(const uint8_t *data, size_t size)
{
    const char *path = fuzz_file(data, size);
    ns_image header, image;
    ns_error err;
    if (ns_image_read(&header, path, true, &err) != NS_OK)
        return 0;
    int64_t pixels = (int64_t)header.width * header.height;
    FUZZ_REQUIRE(pixels > 0 && pixels <= NS_MAX_PIXELS && !header.pixels);
    /* Large images would only slow the search. */
    if (pixels > 1 << 16 || ns_image_read(&image, path, false, &err) != NS_OK)
        return 0;
    FUZZ_REQUIRE(image.width == header.width && image.height == header.height &&
                 image.channels == header.channels);
    ns_sample_range range = ns_image_range(&image);
    ns_sample_levels levels = ns_levels_from(&range, 1);
    FUZZ_REQUIRE(!image.deep ||
                 (0 <= levels.black && levels.black < levels.white && levels.white <= UINT16_MAX));
    ns_image_apply_levels(&image, levels);
    free(image.pixels);
    return 0;
}

#endif
