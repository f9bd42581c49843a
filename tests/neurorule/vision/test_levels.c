/* 16-bit images reach a model with vision by one scale, which its file holds. */
#include <png.h>

#include "neurorule/init.h"
#include "tests/support/scene_sets.h"

#define SIDE 32

/* A ramp from 1000 to `top`, from left to right. */
static void write_ramp(int number, int top)
{
    uint16_t samples[SIDE * SIDE];
    for (int at = 0; at < SIDE * SIDE; at++)
        samples[at] = (uint16_t)(1000 + (top - 1000) * (at % SIDE) / (SIDE - 1));
    png_image image = {NULL, PNG_IMAGE_VERSION, SIDE, SIDE, .format = PNG_FORMAT_LINEAR_Y};
    CU_ASSERT(png_image_write_to_file(&image, test_path(test_format("%d.png", number)), 0, samples,
                                      0, NULL));
}

/* Makes a model of the data, and saves it. */
static void make_model(ns_neurorule_task *task, const char *assignments)
{
    ns_error err;
    ASSERT_OK(test_load_neurorule_task(task, test_format(TEST_EXTRACTOR "%s", assignments), &err));
    ASSERT_OK(ns_neurorule_task_ready(task, ns_comm_solo(), &err));
    ns_scene_model model;
    ns_model_init(&model, task, BACKEND, 1);
    ASSERT_OK(ns_params_save(&model.params, test_path("model"), &err));
    ns_model_free(&model);
}

/* What the saved model gets at the left and the right of the test image. */
static ns_status load_ends(const ns_neurorule_task *task, int ends[2], ns_error *err)
{
    ns_scene_model model;
    ns_scene scene = ns_scene_at(&task->scenes, NS_TEST, 0);
    ns_image_batch batch;
    ns_status status = test_load_model(&model, task, test_path("model"), err);
    if (status == NS_OK)
        status = ns_image_loader_take(model.extractor->images, BACKEND,
                                      (ns_image_request){&scene, .count = 1}, (ns_image_request){0},
                                      &batch, err);
    for (int i = 0; status == NS_OK && i < 2; i++)
        ends[i] = batch.pixels[3 * (SIDE - 1) * i];
    ns_model_free(&model);
    return status;
}

TEST(dim_16_bit_images_keep_their_contrast_by_the_training_sets_scale)
{
    ns_neurorule_task task = {0};
    ns_error err;
    int ends[2] = {0};
    test_write_scenes("train.json", (test_scene_set){2, .files = "%d.png"});
    test_write_scenes("test.json", (test_scene_set){1, 2, 2, .files = "%d.png"});
    write_ramp(0, 1256);
    write_ramp(1, 1255);
    write_ramp(2, 1128);
    make_model(&task, "data.validation_share=0");
    ASSERT_OK(load_ends(&task, ends, &err));
    CU_ASSERT(ends[0] == 0 && ends[1] == 128);
    make_model(&task, "data.validation_share=0 data.levels=[872,1384]");
    ASSERT_OK(load_ends(&task, ends, &err));
    CU_ASSERT(ends[0] == 64 && ends[1] == 128);
    make_model(&task, "defaults=1 data.validation_share=0");
    ASSERT_OK(load_ends(&task, ends, &err));
    CU_ASSERT(ends[0] == 3 && ends[1] == 4);

    for (int i = 0; i < 3; i++)
        test_noise_png(test_format("%d.png", i), i, SIDE, 1);
    make_model(&task, "");
    write_ramp(2, 1128);
    ASSERT_REFUSED(load_ends(&task, ends, &err), "2.png: uses only part of its 16 bits");
    ASSERT_REFUSED(test_load_neurorule_task(&task, TEST_EXTRACTOR "data.levels=[9,3]", &err),
                   "[black, white]");
    test_neurorule_task_free(&task);
}
