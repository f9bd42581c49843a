/* No image lies in two splits, and small sets get every split. */
#include "tests/support/image_files.h"
#include "tests/support/scene_sets.h"

#define VISION "vision.model=mask2former "

/* How many of so many images lie in more than one split, where id i shows image i % images.
 */
static int straddlers(const ns_neurorule_task *task, int images)
{
    unsigned *splits = HOST(unsigned, images);
    for (ns_split_id split = NS_TRAIN; split <= NS_TEST; split++) {
        for (int64_t i = 0; i < task->scenes.counts[split]; i++)
            splits[strtol(ns_scene_at(&task->scenes, split, i).id, NULL, 10) % images] |= 1U
                                                                                          << split;
    }
    int count = 0;
    for (int k = 0; k < images; k++)
        count += __builtin_popcount(splits[k]) > 1;
    return count;
}

static bool has_every_split(const ns_neurorule_task *task, int64_t total)
{
    const int64_t *n = task->scenes.counts;
    return n[NS_TRAIN] > 0 && n[NS_VALIDATION] > 0 && n[NS_TEST] > 0 &&
           n[NS_TRAIN] + n[NS_VALIDATION] + n[NS_TEST] == total;
}

TEST(an_image_under_several_ids_or_names_stays_in_one_split)
{
    const test_scene_set sets[] = {
        {120, .distinct = 30},
        {120, .distinct = 30, .files = "%d.png", .own_files = true},
        {120, .distinct = 30, .files = "%d.png", .own_layouts = true},
        {120, .distinct = 30, .files = "%d.png", .one_layout = true},
    };
    ns_neurorule_task task = {0};
    ns_error err;
    for (int i = 0; i < NS_COUNT(sets); i++) {
        test_write_scenes("train.json", sets[i]);
        ASSERT_OK(test_load_neurorule_task(&task, "data.overlap=keep", &err));
        CU_ASSERT(straddlers(&task, 30) > 10);
        ASSERT_OK(test_load_neurorule_task(&task, "", &err));
        CU_ASSERT(straddlers(&task, 30) == 0 && has_every_split(&task, 120));
    }
    test_neurorule_task_free(&task);
}

TEST(with_vision_the_pixels_tell_an_image_whatever_its_file)
{
    ns_neurorule_task task = {0};
    ns_error err;
    test_write_scenes("train.json", (test_scene_set){60, .files = "%d.png"});
    for (int i = 0; i < 60; i++)
        test_noise_png(test_format("%d.png", i), i % 20, 8, i < 30 ? 1 : 3);
    ASSERT_OK(test_load_neurorule_task(&task, "", &err));
    CU_ASSERT(straddlers(&task, 20) > 3);
    ASSERT_OK(test_load_neurorule_task(&task, VISION, &err));
    CU_ASSERT(straddlers(&task, 20) == 0 && has_every_split(&task, 60));

    test_write_scenes("train.json", (test_scene_set){60, .files = "0.png"});
    ASSERT_OK(test_load_neurorule_task(&task, VISION, &err));
    CU_ASSERT_EQUAL(task.scenes.counts[NS_TRAIN], 60);
    ASSERT_OK(test_load_neurorule_task(&task, "", &err)); /* now the name is a placeholder */
    CU_ASSERT(has_every_split(&task, 60));
    test_neurorule_task_free(&task);
}

TEST(small_sets_get_every_split)
{
    ns_neurorule_task task = {0};
    ns_error err;
    int lacking = 0;
    for (int images = 3; images <= 14; images++) {
        test_write_scenes("train.json",
                          (test_scene_set){images, 7 * images, .one_layout = images % 2});
        ASSERT_OK(test_load_neurorule_task(&task, "", &err));
        CU_ASSERT(has_every_split(&task, images));
        lacking += test_load_neurorule_task(&task, "defaults=1", &err) != NS_OK ||
                   !has_every_split(&task, images);
    }
    CU_ASSERT(lacking > 3);
    ASSERT_OK(
        test_load_neurorule_task(&task, "data.test_share=0.9 data.validation_share=0.9", &err));
    CU_ASSERT(has_every_split(&task, 14));
    ASSERT_OK(test_load_neurorule_task(&task, "data.validation_share=0", &err));
    CU_ASSERT_EQUAL(task.scenes.counts[NS_VALIDATION], 0);
    test_write_scenes("train.json", (test_scene_set){.images = 2});
    ASSERT_OK(test_load_neurorule_task(&task, "", &err));
    CU_ASSERT(task.scenes.counts[NS_TRAIN] == 1 && task.scenes.counts[NS_TEST] == 1);
    test_neurorule_task_free(&task);
}

TEST(of_a_users_own_files_only_the_clean_part_is_held_out)
{
    ns_neurorule_task task = {0};
    ns_error err;
    test_write_scenes("train.json", (test_scene_set){.images = 40});
    test_write_scenes("test.json", (test_scene_set){20, 100, .first = 25});
    ASSERT_OK(test_load_neurorule_task(&task, "", &err));
    CU_ASSERT(task.scenes.counts[NS_TEST] == 5 &&
              test_dropped(&task, NS_TEST, NS_FOUND_OVERLAP) == 15);
    CU_ASSERT_STRING_EQUAL(ns_scene_at(&task.scenes, NS_TEST, 0).id, "115");

    test_write_scenes("validation.json", (test_scene_set){10, 200, .first = 38});
    ASSERT_OK(test_load_neurorule_task(&task, "", &err));
    CU_ASSERT(task.scenes.counts[NS_TRAIN] == 40 && task.scenes.counts[NS_TEST] == 5);
    CU_ASSERT(task.scenes.counts[NS_VALIDATION] == 3 &&
              test_dropped(&task, NS_VALIDATION, NS_FOUND_OVERLAP) == 7);

    /* A run of the first edition trains as it did, but its test figures are clean too. */
    ASSERT_OK(test_load_neurorule_task(&task, "data.overlap=keep", &err));
    uint64_t untouched = ns_neurorule_task_fingerprint(&task);
    CU_ASSERT_EQUAL(task.scenes.counts[NS_TEST], 20);
    ASSERT_OK(test_load_neurorule_task(&task, "defaults=1", &err));
    CU_ASSERT(task.scenes.counts[NS_VALIDATION] == 10 && task.scenes.counts[NS_TEST] == 5);
    CU_ASSERT_EQUAL(ns_neurorule_task_fingerprint(&task), untouched);
    test_neurorule_task_free(&task);
}

TEST(scenes_of_one_layout_are_told_by_their_ids_or_files)
{
    ns_neurorule_task task = {0};
    ns_error err;
    test_write_scenes("train.json", (test_scene_set){20, .one_layout = true});
    test_write_scenes("test.json", (test_scene_set){10, 16, .one_layout = true});
    ASSERT_OK(test_load_neurorule_task(&task, "", &err));
    CU_ASSERT_EQUAL(task.scenes.counts[NS_TEST], 6);
    test_write_scenes("train.json", (test_scene_set){20, .one_layout = true, .files = "%d.png"});
    test_write_scenes("test.json", (test_scene_set){10, .first = 17, .one_layout = true,
                                                    .files = "./a/..//%d.png"});
    ASSERT_OK(test_load_neurorule_task(&task, "", &err));
    CU_ASSERT_EQUAL(task.scenes.counts[NS_TEST], 7);
    test_neurorule_task_free(&task);
}
