/* Boxes against their images: scale, size and shape; and images that cannot be read. */
#include <unistd.h>

#include "tests/support/image_files.h"
#include "tests/support/scene_sets.h"

#define VISION "vision.model=mask2former "

TEST(boxes_at_another_scale_stop_a_run_unless_they_are_skipped_or_kept)
{
    static const struct {
        float scale;
        const char *words;
    } cases[] = {{1.0f / 64, "are fractions"},
                 {0.5f, "top left quarter"},
                 {1.4f, "reach past the picture"},
                 {4, "outside the picture"}};
    ns_neurorule_task task = {0};
    ns_error err;
    test_write_scenes("train.json", (test_scene_set){.images = 40});
    for (int i = 0; i < NS_COUNT(cases); i++) {
        test_write_scenes("test.json", (test_scene_set){40, 100, 100, .scale = cases[i].scale});
        ASSERT_REFUSED(test_load_neurorule_task(&task, "", &err), cases[i].words);
        CU_ASSERT(strstr(err.message, "test.json: image 1") &&
                  strstr(err.message, "misscaled_boxes"));
        ASSERT_OK(test_load_neurorule_task(&task, "defaults=1", &err));
        CU_ASSERT_EQUAL(ns_scene_at(&task.scenes, NS_TEST, 0).annotated.count, 3);
        ASSERT_OK(test_load_neurorule_task(&task, "data.misscaled_boxes=skip", &err));
        int64_t skipped = test_dropped(&task, NS_TEST, NS_FOUND_MISSCALED);
        CU_ASSERT(skipped > 10 && test_dropped(&task, NS_TRAIN, NS_FOUND_MISSCALED) == 0);
        CU_ASSERT_EQUAL(test_dropped(&task, NS_TEST, NS_FOUND_DROPPED_ENDPOINT), 2 * skipped);
    }
    test_write_scenes("test.json", (test_scene_set){8, 100, 100, .scale = 1.5f,
                                                    .size = "'width': 640, 'height': 480,"});
    ASSERT_REFUSED(test_load_neurorule_task(&task, "", &err), "as if in percent");
    test_write_scenes("test.json", (test_scene_set){9, 100, .scale = 1.0f / 64, .size = ""});
    ASSERT_REFUSED(test_load_neurorule_task(&task, "", &err), "are fractions");
    test_neurorule_task_free(&task);
}

TEST(a_slight_overhang_or_one_slip_in_a_thousand_images_is_only_clipped)
{
    ns_neurorule_task task = {0};
    ns_error err;
    test_write_scenes("train.json", (test_scene_set){200, .scale = 1.04f});
    ASSERT_OK(test_load_neurorule_task(&task, "", &err));
    CU_ASSERT(task.scenes.store->diagnostics.counts[NS_FOUND_CLIPPED] > 0);
    for (int images = 999; images <= 1000; images++) {
        const char *text = test_write_scenes("train.json", (test_scene_set){.images = images});
        test_json("train.json",
                  test_edit(text, "'width': 64, 'height': 64", "'width': 3, 'height': 3"));
        CU_ASSERT_EQUAL(test_load_neurorule_task(&task, "", &err),
                        images < 1000 ? NS_BAD_INPUT : NS_OK);
    }
    CU_ASSERT(test_found(&task.scenes, NS_FOUND_STRAY_SCALE, 1, "image 0"));
    test_neurorule_task_free(&task);
}

static int width_of_first(const char *assignments)
{
    ns_scenes scenes = {0};
    ns_error err;
    ASSERT_OK(test_load(&scenes, assignments, &err));
    int width = ns_scene_at(&scenes, NS_TRAIN, 0).width;
    ns_scenes_free(&scenes);
    return width;
}

TEST(an_image_without_a_size_takes_its_images_also_when_that_changes)
{
    const char *sizes[] = {"", "'width': 0, 'height': 0, ", "'width': null, 'height': '', "};
    for (int i = 0; i < NS_COUNT(sizes); i++) {
        test_write_scenes("train.json", (test_scene_set){1, .files = "a.png", .size = sizes[i]});
        unlink(test_path("a.png"));
        int extent = width_of_first("");
        CU_ASSERT(extent <= 64);
        for (int width = 70; width <= 90; width += 20) {
            test_flat_png("a.png", 64, width, 0);
            CU_ASSERT_EQUAL(width_of_first(""), width);
        }
        CU_ASSERT_EQUAL(width_of_first("data.missing_size=boxes"), extent);
    }
}

static void write_images(void)
{
    test_write_scenes("train.json", (test_scene_set){20, .files = "%d.png"});
    test_write_scenes("test.json", (test_scene_set){5, 20, 20, .files = "%d.png"});
    for (int i = 0; i < 25; i++)
        test_noise_png(test_format("%d.png", i), i, 16, 1);
}

TEST(all_bad_images_are_named_at_once_and_can_be_skipped)
{
    ns_neurorule_task task = {0};
    ns_error err;
    write_images();
    ASSERT_OK(test_load_neurorule_task(&task, VISION, &err));
    CU_ASSERT_EQUAL(truncate(test_path("3.png"), 100), 0); /* its header stays sound */
    test_text("7.png", "<html>");
    unlink(test_path("21.png"));
    ASSERT_REFUSED(test_load_neurorule_task(&task, VISION, &err), "3 of 3 faults");
    CU_ASSERT(strstr(err.message, "/3.png: ") && strstr(err.message, "/7.png: ") &&
              strstr(err.message, "/21.png: ") && strstr(err.message, "data.skip_bad_pictures"));
    ASSERT_OK(test_load_neurorule_task(
        &task, VISION "data.skip_bad_pictures=true data.validation_share=0", &err));
    CU_ASSERT(task.example_count == 18 && test_dropped(&task, NS_TRAIN, NS_FOUND_BAD_IMAGE) == 2);
    CU_ASSERT_FATAL(task.scenes.counts[NS_TEST] == 4 && task.scenes.unseen[NS_TEST] == 1);
    CU_ASSERT_STRING_EQUAL(ns_scene_at(&task.scenes, NS_TEST, 4).id, "21");
    for (int i = 0; i < 25; i++)
        unlink(test_path(test_format("%d.png", i)));
    ASSERT_REFUSED(test_load_neurorule_task(&task, VISION, &err), "12 of 25 faults");
    ASSERT_REFUSED(test_load_neurorule_task(&task, VISION "data.skip_bad_pictures=true", &err),
                   "no image is left");
    test_neurorule_task_free(&task);
}

TEST(one_image_of_another_shape_stops_a_run)
{
    ns_neurorule_task task = {0};
    ns_error err;
    write_images();
    test_flat_png("22.png", 16, 24, 0);
    ASSERT_REFUSED(test_load_neurorule_task(&task, VISION, &err),
                   "22.png: is 24 x 16, but annotated as 64 x 64");
    ASSERT_OK(test_load_neurorule_task(&task, VISION "data.misscaled_boxes=skip", &err));
    CU_ASSERT(task.scenes.unseen[NS_TEST] == 1 &&
              test_dropped(&task, NS_TEST, NS_FOUND_MISSCALED) == 1);
    ASSERT_OK(test_load_neurorule_task(&task, VISION "defaults=1", &err));
    CU_ASSERT(task.scenes.counts[NS_TEST] == 5 &&
              test_found(&task.scenes, NS_FOUND_MISFIT, 1, "22.png"));
    test_neurorule_task_free(&task);
}
