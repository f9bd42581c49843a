#include "data/hold_out.h"
#include "tests/support/test.h"

typedef struct {
    ns_pool pool;
    uint8_t *split;
    int32_t counts[NS_BETWEEN_SPLITS + 1];
} split_pool;

/* Each example draws its images from the pool; with `images` 0 it has its own. */
static split_pool split_at_random(int32_t examples, int objects, int32_t images, int32_t pinned)
{
    int32_t *begin = HOST(int32_t, examples + 1), *shown = HOST(int32_t, examples * objects);
    int32_t all = images ? images : examples * objects, *order = HOST(int32_t, all);
    double *draws = HOST(double, examples);
    for (int32_t e = 0; e < examples; e++) {
        if (images)
            ns_permutation(order, all, ns_random_next(&test_random));
        for (int object = 0; object < objects; object++)
            shown[e * objects + object] = images ? order[object] : e * objects + object;
        begin[e + 1] = begin[e] + objects;
        draws[e] = (double)(ns_random_next(&test_random) >> 11) * 0x1p-53;
    }
    bool *pins = memset(HOST(bool, all), true, (size_t)pinned);
    split_pool d = {{examples, all, begin, shown, draws, HOST(bool, examples), pins, {0, 0.1, 0.2}},
                    HOST(uint8_t, examples),
                    {0}};
    ns_hold_out(&d.pool, d.split);
    for (int32_t e = 0; e < examples; e++)
        d.counts[d.split[e]]++;
    return d;
}

/* [images] a bit for each split that shows it. */
static unsigned *sides_of(const split_pool *d)
{
    unsigned *sides = HOST(unsigned, d->pool.images);
    for (int32_t e = 0; e < d->pool.examples; e++) {
        for (int32_t at = d->pool.begin[e]; d->split[e] <= NS_TEST && at < d->pool.begin[e + 1];
             at++)
            sides[d->pool.shown[at]] |= 1U << d->split[e];
    }
    return sides;
}

TEST(no_image_of_any_pool_lies_in_two_splits)
{
    for (int trial = 0; trial < 60; trial++) {
        int objects = test_between(1, 4);
        split_pool d =
            split_at_random(test_between(100, 400), objects, test_between(60, 300) * objects, 0);
        const unsigned *sides = sides_of(&d);
        int shared = 0;
        for (int32_t image = 0; image < d.pool.images; image++)
            shared += (sides[image] & (sides[image] - 1)) != 0;
        CU_ASSERT_EQUAL(shared, 0);
        CU_ASSERT(d.counts[NS_VALIDATION] > 0 && d.counts[NS_TEST] > 0);
        CU_ASSERT(d.counts[NS_TRAIN] >= 0.45 * d.pool.examples);
    }
}

TEST(examples_with_their_own_images_go_by_their_draws_alone)
{
    split_pool d = split_at_random(500, 2, 0, 0);
    for (int32_t e = 0; e < d.pool.examples; e++) {
        double draw = d.pool.draws[e];
        CU_ASSERT_EQUAL(d.split[e], draw < 0.2 ? NS_TEST : draw > 0.9 ? NS_VALIDATION : NS_TRAIN);
    }
}

TEST(three_examples_are_enough_for_every_split)
{
    for (int trial = 0; trial < 300; trial++) {
        split_pool d = split_at_random(3 + trial % 5, 2, 0, 0);
        CU_ASSERT(d.counts[NS_TRAIN] > 0 && d.counts[NS_VALIDATION] > 0 && d.counts[NS_TEST] > 0);
    }
}

TEST(validation_is_the_same_without_a_test_split)
{
    split_pool d = split_at_random(800, 2, 200, 0);
    uint8_t *alone = HOST(uint8_t, 800);
    d.pool.shares[NS_TEST] = 0;
    ns_hold_out(&d.pool, alone);
    for (int32_t e = 0; e < 800; e++)
        CU_ASSERT_EQUAL(alone[e] == NS_VALIDATION, d.split[e] == NS_VALIDATION);
}

TEST(a_divided_pool_keeps_its_pinned_images_for_training)
{
    split_pool d = split_at_random(800, 2, 200, 50);
    const unsigned *sides = sides_of(&d);
    for (int32_t image = 0; image < 50; image++)
        CU_ASSERT(sides[image] <= 1U << NS_TRAIN);
    CU_ASSERT(d.counts[NS_TEST] > 10 && d.counts[NS_BETWEEN_SPLITS] > 0);
}
