#include "neurorule/eval/frequency.h"
#include "tests/support/test.h"

enum { ENTITIES = 3, PREDICATES = 2, SIZE = ENTITIES * ENTITIES * PREDICATES };

/* One of class 0 overlaps the first of class 1 and only touches the second. */
static const ns_entity entities[] = {
    {{0, 0, 4, 4}, .category = 0}, {{2, 2, 3, 3}, .category = 1}, {{4, 0, 9, 4}, .category = 1}};
static const ns_relation relations[] = {{0, 1, 0, 5}, {0, 1, 1, 1}, {0, 2, 0, 1}, {1, 1, 0, 1}};
static const ns_scene scene = {.annotated = {.count = ENTITIES, .list = entities},
                               .relation_count = 4,
                               .relations = relations};

static const float *predicted(ns_frequency_settings settings, const ns_held_out *held_out)
{
    ns_frequency *frequency = ns_frequency_new(PREDICATES);
    ns_frequency_add(frequency, &scene, held_out);
    float *probabilities = HOST(float, SIZE);
    ns_frequency_predict(frequency, settings, &scene.annotated, probabilities);
    ns_frequency_free(frequency);
    return probabilities;
}

TEST(frequencies_are_normalised_with_the_count_of_none)
{
    static const float totals[] = {
        [NS_NONE_OVERLAPPING] = 5, [NS_NONE_ALL_PAIRS] = 6, [NS_NONE_ZERO] = 3};
    for (int none = 0; none < NS_COUNT(totals); none++) {
        float unit = 1 / totals[none];
        const float expected[SIZE] = {0, 0, 2 * unit, unit, 2 * unit, unit};
        ASSERT_NEAR(predicted((ns_frequency_settings){.none = none}, NULL), expected, SIZE, 1e-6);
    }
}

TEST(the_overlap_filter_withdraws_distant_pairs_unless_all_are)
{
    ns_frequency_settings settings = {NS_NONE_OVERLAPPING, .overlap_only = true};
    const float expected[SIZE] = {0, 0, 0.4f, 0.2f, -1, -1, 0, 0, 0, 0, -1, -1, -1, -1, -1, -1};
    ASSERT_NEAR(predicted(settings, NULL), expected, SIZE, 1e-6);

    ns_scene apart = {.annotated = {.count = 2, .list = entities + 1},
                      .relation_count = 1,
                      .relations = relations};
    ns_frequency *frequency = ns_frequency_new(1);
    ns_frequency_add(frequency, &apart, NULL);
    float probabilities[4];
    ns_frequency_predict(frequency, settings, &apart.annotated, probabilities);
    ASSERT_NEAR(probabilities, ((float[]){0, 0.25f, 0.25f, 0}), 4, 0);
    ns_frequency_free(frequency);
}

TEST(held_out_names_are_not_counted)
{
    ns_frequency_settings settings = {.none = NS_NONE_ALL_PAIRS};
    const bool second[] = {false, true};
    const float expected[SIZE] = {0, 0, 0.4f, 0, 0.4f, 0}, zeros[SIZE] = {0};
    ASSERT_NEAR(predicted(settings, &(ns_held_out){.predicates = second}), expected, SIZE, 1e-6);
    ASSERT_NEAR(predicted(settings, &(ns_held_out){.classes = second}), zeros, SIZE, 0);
}

TEST(many_class_pairs_are_remembered)
{
    ns_frequency *frequency = ns_frequency_new(PREDICATES);
    for (int c = 0; c < 1000; c++) {
        ns_entity pair[] = {{.category = c}, {.category = NS_MAX_CLASSES - 1 - c}};
        ns_scene one = {.annotated = {.count = 2, .list = pair},
                        .relation_count = 1,
                        .relations = relations + c % 2};
        ns_frequency_add(frequency, &one, NULL);
    }
    for (int c = 0; c < 1000; c++) {
        int other = NS_MAX_CLASSES - 1 - c;
        CU_ASSERT(ns_frequency_has_seen(frequency, c, c % 2, other) &&
                  !ns_frequency_has_seen(frequency, c, 1 - c % 2, other) &&
                  !ns_frequency_has_seen(frequency, other, c % 2, c));
    }
    ns_frequency_free(frequency);
}

TEST(chance_is_uniform_and_keyed_by_seed_and_scene)
{
    enum { COUNT = 10 * 10 * 40 };
    static const struct {
        uint64_t seed;
        const char *id;
    } keys[] = {{1, "a"}, {2, "a"}, {1, "b"}};
    float *first = HOST(float, COUNT), *draws = HOST(float, COUNT);
    ns_chance_predict(1, "a", 10, 40, first);
    for (int k = 0; k < NS_COUNT(keys); k++) {
        ns_chance_predict(keys[k].seed, keys[k].id, 10, 40, draws);
        double mean = 0, square_distance = 0;
        for (int i = 0; i < COUNT; i++) {
            mean += draws[i] / COUNT;
            square_distance += (draws[i] - first[i]) * (draws[i] - first[i]) / COUNT;
        }
        CU_ASSERT_DOUBLE_EQUAL(mean, 0.5, 0.02);
        CU_ASSERT_DOUBLE_EQUAL(square_distance, k == 0 ? 0 : 1.0 / 6, k == 0 ? 0 : 0.02);
    }
}
