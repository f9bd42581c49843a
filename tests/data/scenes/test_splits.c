/* No picture lies in two splits, and small sets get every split. */
#include "tests/support/image_files.h"
#include "tests/support/scene_sets.h"

#define VISION "vision.model=mask2former "

/* How many of so many pictures lie in more than one split, where id i shows picture i % pictures.
 */
static int straddlers(const ns_study *study, int pictures)
{
    unsigned *splits = HOST(unsigned, pictures);
    for (ns_split_id split = NS_TRAIN; split <= NS_TEST; split++) {
        for (int64_t i = 0; i < study->scenes.counts[split]; i++)
            splits[strtol(ns_scene_at(&study->scenes, split, i).id, NULL, 10) % pictures] |=
                1U << split;
    }
    int count = 0;
    for (int k = 0; k < pictures; k++)
        count += __builtin_popcount(splits[k]) > 1;
    return count;
}

static bool has_every_split(const ns_study *study, int64_t total)
{
    const int64_t *n = study->scenes.counts;
    return n[NS_TRAIN] > 0 && n[NS_VALIDATION] > 0 && n[NS_TEST] > 0 &&
           n[NS_TRAIN] + n[NS_VALIDATION] + n[NS_TEST] == total;
}

TEST(a_picture_under_several_ids_or_names_stays_in_one_split)
{
    const test_scene_set sets[] = {
        {120, .pictures = 30},
        {120, .pictures = 30, .files = "%d.png", .own_files = true},
        {120, .pictures = 30, .files = "%d.png", .own_layouts = true},
        {120, .pictures = 30, .files = "%d.png", .one_layout = true},
    };
    ns_study study = {0};
    ns_error err;
    for (int i = 0; i < NS_COUNT(sets); i++) {
        test_write_scenes("train.json", sets[i]);
        ASSERT_OK(test_load_study(&study, "data.overlap=keep", &err));
        CU_ASSERT(straddlers(&study, 30) > 10);
        ASSERT_OK(test_load_study(&study, "", &err));
        CU_ASSERT(straddlers(&study, 30) == 0 && has_every_split(&study, 120));
    }
    test_study_free(&study);
}

TEST(with_vision_the_pixels_tell_a_picture_whatever_its_file)
{
    ns_study study = {0};
    ns_error err;
    test_write_scenes("train.json", (test_scene_set){60, .files = "%d.png"});
    for (int i = 0; i < 60; i++)
        test_noise_png(test_format("%d.png", i), i % 20, 8, i < 30 ? 1 : 3);
    ASSERT_OK(test_load_study(&study, "", &err));
    CU_ASSERT(straddlers(&study, 20) > 3);
    ASSERT_OK(test_load_study(&study, VISION, &err));
    CU_ASSERT(straddlers(&study, 20) == 0 && has_every_split(&study, 60));

    test_write_scenes("train.json", (test_scene_set){60, .files = "0.png"});
    ASSERT_OK(test_load_study(&study, VISION, &err));
    CU_ASSERT_EQUAL(study.scenes.counts[NS_TRAIN], 60);
    ASSERT_OK(test_load_study(&study, "", &err)); /* now the name is a placeholder */
    CU_ASSERT(has_every_split(&study, 60));
    test_study_free(&study);
}

TEST(small_sets_get_every_split)
{
    ns_study study = {0};
    ns_error err;
    int lacking = 0;
    for (int images = 3; images <= 14; images++) {
        test_write_scenes("train.json",
                          (test_scene_set){images, 7 * images, .one_layout = images % 2});
        ASSERT_OK(test_load_study(&study, "", &err));
        CU_ASSERT(has_every_split(&study, images));
        lacking += test_load_study(&study, "defaults=1", &err) != NS_OK ||
                   !has_every_split(&study, images);
    }
    CU_ASSERT(lacking > 3);
    ASSERT_OK(test_load_study(&study, "data.test_share=0.9 data.validation_share=0.9", &err));
    CU_ASSERT(has_every_split(&study, 14));
    ASSERT_OK(test_load_study(&study, "data.validation_share=0", &err));
    CU_ASSERT_EQUAL(study.scenes.counts[NS_VALIDATION], 0);
    test_write_scenes("train.json", (test_scene_set){.images = 2});
    ASSERT_OK(test_load_study(&study, "", &err));
    CU_ASSERT(study.scenes.counts[NS_TRAIN] == 1 && study.scenes.counts[NS_TEST] == 1);
    test_study_free(&study);
}

TEST(of_a_users_own_files_only_the_clean_part_is_held_out)
{
    ns_study study = {0};
    ns_error err;
    test_write_scenes("train.json", (test_scene_set){.images = 40});
    test_write_scenes("test.json", (test_scene_set){20, 100, .first = 25});
    ASSERT_OK(test_load_study(&study, "", &err));
    CU_ASSERT(study.scenes.counts[NS_TEST] == 5 &&
              test_dropped(&study, NS_TEST, NS_FOUND_OVERLAP) == 15);
    CU_ASSERT_STRING_EQUAL(ns_scene_at(&study.scenes, NS_TEST, 0).id, "115");

    test_write_scenes("validation.json", (test_scene_set){10, 200, .first = 38});
    ASSERT_OK(test_load_study(&study, "", &err));
    CU_ASSERT(study.scenes.counts[NS_TRAIN] == 40 && study.scenes.counts[NS_TEST] == 5);
    CU_ASSERT(study.scenes.counts[NS_VALIDATION] == 3 &&
              test_dropped(&study, NS_VALIDATION, NS_FOUND_OVERLAP) == 7);

    /* A run of the first edition trains as it did, but its test figures are clean too. */
    ASSERT_OK(test_load_study(&study, "data.overlap=keep", &err));
    uint64_t untouched = ns_study_fingerprint(&study);
    CU_ASSERT_EQUAL(study.scenes.counts[NS_TEST], 20);
    ASSERT_OK(test_load_study(&study, "defaults=1", &err));
    CU_ASSERT(study.scenes.counts[NS_VALIDATION] == 10 && study.scenes.counts[NS_TEST] == 5);
    CU_ASSERT_EQUAL(ns_study_fingerprint(&study), untouched);
    test_study_free(&study);
}

TEST(scenes_of_one_layout_are_told_by_their_ids_or_files)
{
    ns_study study = {0};
    ns_error err;
    test_write_scenes("train.json", (test_scene_set){20, .one_layout = true});
    test_write_scenes("test.json", (test_scene_set){10, 16, .one_layout = true});
    ASSERT_OK(test_load_study(&study, "", &err));
    CU_ASSERT_EQUAL(study.scenes.counts[NS_TEST], 6);
    test_write_scenes("train.json", (test_scene_set){20, .one_layout = true, .files = "%d.png"});
    test_write_scenes("test.json", (test_scene_set){10, .first = 17, .one_layout = true,
                                                    .files = "./a/..//%d.png"});
    ASSERT_OK(test_load_study(&study, "", &err));
    CU_ASSERT_EQUAL(study.scenes.counts[NS_TEST], 7);
    test_study_free(&study);
}
