#include "io/images/levels.h"
#include "tests/support/test.h"

enum { SIDE = 16, SAMPLES = SIDE * SIDE, IMAGES = 100 };

static ns_image deep_noise(int count, int least, int most)
{
    ns_image image = {count, 1, 1, .pixels = HOST(uint8_t, count), .deep = HOST(uint16_t, count)};
    for (int at = 0; at < count; at++)
        image.deep[at] = (uint16_t)test_between(least, most);
    image.deep[count / 2] = (uint16_t)least;
    image.deep[count / 3] = (uint16_t)most;
    return image;
}

static ns_sample_range *noise_ranges(int least, int most, bool faulty_pixels)
{
    ns_sample_range *ranges = HOST(ns_sample_range, IMAGES);
    for (int i = 0; i < IMAGES; i++) {
        ns_image image = deep_noise(SAMPLES, least, most);
        if (faulty_pixels) {
            image.deep[0] = (uint16_t)test_between(most, 65535);
            image.deep[1] = 0;
        }
        ranges[i] = ns_image_range(&image);
    }
    return ranges;
}

static bool levels_are(const ns_sample_range *ranges, int count, int black, int white)
{
    ns_sample_levels levels = ns_levels_from(ranges, count);
    return levels.black == black && levels.white == white;
}

/* Nothing of least..most is clipped, and it spans three quarters of the scale or more. */
static bool keeps_contrast(const ns_sample_range *ranges, int count, int least, int most)
{
    ns_sample_levels levels = ns_levels_from(ranges, count);
    return levels.black <= least && levels.white >= most &&
           4 * (most - least) >= 3 * (levels.white - levels.black);
}

TEST(padding_and_missing_data_cost_no_contrast)
{
    static const int cases[][3] = {{30000, 30100, 0}, {0, 200, 65535}, {1000, 1255, 65535}};
    for (int i = 0; i < NS_COUNT(cases); i++) {
        ns_sample_range ranges[IMAGES];
        for (int k = 0; k < IMAGES; k++) {
            ns_image image = deep_noise(SAMPLES, cases[i][0], cases[i][1]);
            for (int at = 0; at < 2 * SIDE; at++)
                image.deep[at] = (uint16_t)cases[i][2];
            ranges[k] = ns_image_range(&image);
        }
        CU_ASSERT(keeps_contrast(ranges, IMAGES, cases[i][0], cases[i][1]));
    }
}

TEST(high_bits_alone_must_keep_brightness_and_contrast)
{
    ns_error err;
    static const int dim[][2] = {{0, 4095}, {0, 30000}, {33000, 36000}},
                     fine[][2] = {{0, 65535}, {20000, 50000}, {0, 0}};
    for (int i = 0; i < NS_COUNT(dim); i++) {
        ns_image image = deep_noise(SAMPLES, dim[i][0], dim[i][1]);
        ASSERT_REFUSED(ns_check_high_bits(ns_image_range(&image), "a.png", &err),
                       "only part of its 16 bits");
        image = deep_noise(SAMPLES, fine[i][0], fine[i][1]);
        ASSERT_OK(ns_check_high_bits(ns_image_range(&image), "a.png", &err));
    }
}

TEST(a_range_spares_a_thousandth_of_the_pixels_at_each_end)
{
    ns_image image = deep_noise(3000, 0, 1);
    for (int at = 0; at < 3000; at++)
        image.deep[at] = (uint16_t)(254 + at * 7 % 3000);
    ns_sample_range range = ns_image_range(&image);
    CU_ASSERT(range.least == 254 && range.low == 257 && range.high == 3250 && range.most == 3253);
    ns_image colour = {3, 1, 3, .deep = (uint16_t[]){0, 1, 2, 50, 60, 70, 9000, 9001, 9002}};
    range = ns_image_range(&colour);
    CU_ASSERT(range.least == 0 && range.low == 50 && range.high == 70 && range.most == 9002);
    range = ns_image_range(&(ns_image){1, 1, 1, .deep = (uint16_t[]){7}});
    CU_ASSERT(range.least == 7 && range.low == 7 && range.high == 7 && range.most == 7);
    CU_ASSERT_EQUAL(ns_image_range(&(ns_image){1, 1, 1, .pixels = (uint8_t[]){7}}).most, -1);
}

TEST(levels_fit_every_depth_and_offset_despite_faulty_pixels_and_images)
{
    static const int data[][2] = {{0, 255},   {0, 1023},    {0, 4095},
                                  {0, 16383}, {7800, 8300}, {31744, 35839}};
    for (int i = 0; i < NS_COUNT(data); i++) {
        int least = data[i][0], most = data[i][1];
        CU_ASSERT(levels_are(noise_ranges(least, most, false), IMAGES, least, most));
        ns_sample_range *ranges = noise_ranges(least, most, true);
        CU_ASSERT(keeps_contrast(ranges, IMAGES, least, most));
        ranges[0] = ranges[9] = (ns_sample_range){65535, 65535, 65535, 65535};
        ranges[5] = (ns_sample_range){0, 0, 0, 0};
        ranges[50] = (ns_sample_range){least, least, 60000, 60000};
        ranges[51].most = -1;
        CU_ASSERT(keeps_contrast(ranges, IMAGES, least, most));
        CU_ASSERT(keeps_contrast(ranges, 12, least, most));
        ns_sample_range shuffled[IMAGES];
        for (int at = 0; at < IMAGES; at++)
            shuffled[at] = ranges[(at * 37 + 11) % IMAGES];
        ns_sample_levels levels = ns_levels_from(ranges, IMAGES);
        CU_ASSERT(levels_are(shuffled, IMAGES, levels.black, levels.white));
    }
}

TEST(levels_clip_nothing_that_costs_little_and_leave_a_full_range_alone)
{
    ns_sample_range *ranges = noise_ranges(0, 1000, false);
    ranges[3].most = 1400;
    CU_ASSERT(levels_are(ranges, IMAGES, 0, 1400));
    ranges[4].high = ranges[4].most = 1900;
    CU_ASSERT(levels_are(ranges, IMAGES, 0, 1900));
    CU_ASSERT(levels_are(noise_ranges(3000, 50000, false), IMAGES, 0, 65535));
    CU_ASSERT(levels_are((ns_sample_range[]){{.most = -1}}, 1, 0, 0));
    CU_ASSERT(levels_are(ranges, 0, 0, 0));
    CU_ASSERT(levels_are((ns_sample_range[]){{9, 9, 9, 9}}, 1, 0, 65535));
    /* A few bright pixels on a flat ground are the signal. */
    CU_ASSERT(levels_are((ns_sample_range[]){{9, 9, 9, 800}, {9, 9, 9, 9}}, 2, 9, 800));
}

TEST(levels_map_linearly_and_clip)
{
    ns_image image = deep_noise(65536, 0, 1);
    for (int at = 0; at < 65536; at++)
        image.deep[at] = (uint16_t)at;
    ns_image_apply_levels(&image, (ns_sample_levels){0, 0});
    CU_ASSERT_EQUAL(image.pixels[65535], 0);
    int wrong = 0;
    ns_image_apply_levels(&image, (ns_sample_levels){0, 65535});
    for (int at = 0; at < 65536; at++)
        wrong += image.pixels[at] != at >> 8;
    ns_image_apply_levels(&image, (ns_sample_levels){1000, 1255});
    for (int at = 0; at < 65536; at++)
        wrong += image.pixels[at] != NS_MIN(NS_MAX(at - 1000, 0), 255);
    CU_ASSERT_EQUAL(wrong, 0);
    image.deep = NULL;
    ns_image_apply_levels(&image, (ns_sample_levels){0, 1});
    CU_ASSERT_EQUAL(image.pixels[1100], 100);
}
