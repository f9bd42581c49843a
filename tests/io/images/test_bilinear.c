#include "io/images/bilinear.h"

#include <string.h>

#include "tests/support/test.h"

static bool resizes_to(ns_image from, int width, int height, const uint8_t *expected)
{
    ns_image to = ns_image_bilinear(&from, width, height);
    bool same = to.width == width && to.height == height && to.channels == from.channels &&
                memcmp(to.pixels, expected, (size_t)width * height * to.channels) == 0;
    free(to.pixels);
    return same;
}

TEST(a_growing_axis_is_interpolated_between_centres_and_keeps_its_edges)
{
    uint8_t ramp[] = {0, 100}, grown[] = {0, 25, 75, 100};
    CU_ASSERT(resizes_to((ns_image){2, 1, 1, .pixels = ramp}, 4, 1, grown));
    CU_ASSERT(resizes_to((ns_image){1, 2, 1, .pixels = ramp}, 1, 4, grown));
    CU_ASSERT(resizes_to((ns_image){2, 1, 1, .pixels = ramp}, 2, 1, ramp));
    CU_ASSERT(resizes_to((ns_image){1, 1, 3, .pixels = (uint8_t[]){1, 2, 255}}, 1, 2,
                         (uint8_t[]){1, 2, 255, 1, 2, 255}));
}

TEST(a_shrinking_axis_widens_the_triangle)
{
    /* The weights are 3, 3 and 1 over 7, since the edge cuts off the fourth. */
    uint8_t peak[] = {0, 0, 70, 0}, shrunk[] = {10, 30};
    CU_ASSERT(resizes_to((ns_image){4, 1, 1, .pixels = peak}, 2, 1, shrunk));
    CU_ASSERT(resizes_to((ns_image){1, 4, 1, .pixels = peak}, 1, 2, shrunk));
}
