#include <string.h>

#include "io/images/components.h"
#include "tests/support/test.h"

TEST(the_border_median_leaves_out_the_inside)
{
    ns_image image = {3, 3, 1, .pixels = (uint8_t[]){1, 2, 3, 4, 0, 6, 7, 8, 9}};
    CU_ASSERT_EQUAL(ns_border_median(&image, 0, false), 4);
    CU_ASSERT_EQUAL(ns_border_median(&image, 0, true), 6);
    image.height = 1;
    CU_ASSERT(ns_border_median(&image, 0, false) == 2 && ns_border_median(&image, 0, true) == 2);
}

TEST(components_join_neither_diagonally_nor_around_the_edge)
{
    static const uint8_t mask[3][4] = {{0, 0, 1, 1}, {1, 0, 0, 1}, {0, 1, 0, 0}};
    static const int32_t boxes[][4] = {{2, 0, 4, 2}, {0, 1, 1, 2}, {1, 2, 2, 3}};
    ns_foreground foreground = ns_foreground_new(4, 3);
    for (int image = 0; image < 2; image++) {
        memcpy(foreground.mask, mask, sizeof mask);
        ns_component found;
        for (int i = 0; i < 3; i++) {
            CU_ASSERT_FATAL(ns_next_component(&foreground, &found));
            CU_ASSERT(found.area == (i == 0 ? 3 : 1) &&
                      memcmp(found.box, boxes[i], sizeof found.box) == 0);
        }
        CU_ASSERT(!ns_next_component(&foreground, &found));
    }
    ns_foreground_free(&foreground);
}
